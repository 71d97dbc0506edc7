/* eviction.c - an evicted queue stays valid for its owner to destroy, but needs no runtime. */
#include "queue/eviction.h"

#include "queue/order.h"
#include "queue/registry.h"
#include "queue/settle.h"
#include "sched/runtime.h"

#include <inttypes.h>

enum {
    MOST_LOGGED = 20
};

static int survey(rq_queue *queue, void *context)
{
    struct rq_workload *workload = context;
    struct rq_effects effects;
    rq_lock_both(queue, &effects);
    rq_write_once(&queue->paused, false);
    rq_catch_up(queue);
    uint64_t pushed = rq_load_relaxed(&queue->tail.fifo.pushed);
    workload->busy |=
        queue->started || queue->dropping || queue->ready_records || pushed != queue->fifo.popped;
    workload->submitted += rq_submitted_count(queue) + 1;
    rq_settle(queue, &effects);
    return 0;
}

struct rq_workload rq_queues_survey(void)
{
    struct rq_workload workload = {0};
    rq_registry_each(survey, &workload);
    return workload;
}

static int evict(rq_queue *queue, void *unused)
{
    (void)unused;
    struct rq_effects effects;
    rq_lock_both(queue, &effects);
    if (queue->tenancy == RQ_RESIDENT && queue->fate == RQ_OPEN)
        rq_runtime_wind_down();
    if (queue->tenancy == RQ_RESIDENT)
        queue->tenancy = RQ_EVICTED;
    rq_write_once(&queue->closed, true);
    bool has_tasks = rq_waiting_count(queue);
    rq_settle(queue, &effects);
    if (has_tasks)
        rq_queue_cancel_all(queue);
    return 0;
}

void rq_queues_evict(void)
{
    rq_registry_each(evict, NULL);
}

struct tally {
    uint64_t queues, tasks;
};

static int report(rq_queue *queue, void *context)
{
    struct tally *tally = context;
    struct rq_effects effects;
    rq_lock_both(queue, &effects);
    uint32_t running = queue->started;
    rq_settle(queue, &effects);
    tally->tasks += running;
    if (running && tally->queues++ < MOST_LOGGED)
        rq_log("shutdown: queue \"%s\" (id %" PRIu64 ") still has running tasks: %" PRIu32,
               queue->name, queue->id, running);
    return 0;
}

uint64_t rq_queues_report_running(void)
{
    struct tally tally = {0};
    rq_registry_each(report, &tally);
    if (tally.queues > MOST_LOGGED)
        rq_log("shutdown: so do %" PRIu64 " more queues", tally.queues - MOST_LOGGED);
    return tally.tasks;
}
