/* eviction.c - an evicted queue stays valid for its owner to destroy, but needs no runtime. */
#include "queue/eviction.h"

#include "queue/counters.h"
#include "queue/feeder.h"
#include "queue/order.h"
#include "queue/registry.h"
#include "queue/schedule.h"
#include "sched/core/lifecycle.h"

#include <inttypes.h>

enum {
    MOST_LOGGED = 20
};

/* With both locks held. */
static uint64_t count_due(rq_queue *queue)
{
    catch_up(queue);
    return queue->ready_records + rq_load_relaxed(&queue->tail.fifo.pushed) - queue->fifo.popped;
}

static int survey(rq_queue *queue, void *context)
{
    struct rq_workload *workload = context;
    rq_queue_lock(queue);
    rq_write_once(&queue->paused, false);
    workload->busy |=
        count_due(queue) || queue->started || queue->dropping || atomic_load(&queue->pins);
    workload->submitted += submitted_count(queue) + 1;
    rq_queue_unlock(queue);
    return 0;
}

struct rq_workload rq_queues_survey(void)
{
    struct rq_workload workload = {0};
    rq_registry_each(survey, &workload);
    return workload;
}

static int ask_to_stop(rq_queue *queue, void *context)
{
    struct rq_stopped_tasks *tasks = context;
    rq_queue_lock(queue);
    tasks->running += queue->started;
    tasks->due += count_due(queue);
    rq_queue_unlock(queue);
    rq_stop_source_ask(&queue->stop);
    return 0;
}

struct rq_stopped_tasks rq_queues_ask_to_stop(void)
{
    struct rq_stopped_tasks tasks = {0};
    rq_registry_each(ask_to_stop, &tasks);
    return tasks;
}

struct eviction {
    bool timed_out;
    uint64_t queues_cut_off;
};

static int evict(rq_queue *queue, void *context)
{
    struct eviction *eviction = context;
    rq_queue_lock(queue);
    if (queue->residence == RESIDENT && queue->lifecycle == OPEN)
        rq_runtime_wind_down();
    if (queue->residence == RESIDENT)
        queue->residence = EVICTED;
    rq_write_once(&queue->closed, true);
    rq_feeders_end(queue, NULL);
    bool has_tasks = waiting_count(queue);
    uint64_t due = eviction->timed_out ? count_due(queue) : 0;
    rq_queue_unlock(queue);
    if (has_tasks) { /* workers may start some of the due tasks first */
        uint64_t dropped = (uint64_t)rq_queue_cancel_all(queue);
        due = rq_min(due, dropped);
    }
    rq_note_cut_off(RQ_CUT_OFF_TASKS, due);
    if (due && eviction->queues_cut_off++ < MOST_LOGGED)
        rq_log("shutdown: queue \"%s\" (id %" PRIu64 ") dropped tasks that were due: %" PRIu64,
               queue->name, queue->id, due);
    return 0;
}

void rq_queues_evict(bool timed_out)
{
    rq_registry_each(evict, &(struct eviction){.timed_out = timed_out});
}

struct totals {
    uint64_t queues, tasks;
};

static int report(rq_queue *queue, void *context)
{
    struct totals *totals = context;
    rq_queue_lock(queue);
    uint32_t running = queue->started;
    rq_queue_unlock(queue);
    totals->tasks += running;
    if (running && totals->queues++ < MOST_LOGGED)
        rq_log("shutdown: queue \"%s\" (id %" PRIu64 ") still has running tasks: %" PRIu32,
               queue->name, queue->id, running);
    return 0;
}

uint64_t rq_queues_report_running(void)
{
    struct totals totals = {0};
    rq_registry_each(report, &totals);
    if (totals.queues > MOST_LOGGED)
        rq_log("shutdown: so do %" PRIu64 " more queues", totals.queues - MOST_LOGGED);
    return totals.tasks;
}

struct visitor {
    rq_queue_kind kind;
    void (*visit)(void *owner);
};

static int visit_owner(rq_queue *queue, void *context)
{
    const struct visitor *visitor = context;
    const struct counters *counters = atomic_load(&queue->counters);
    if (kind_of(queue) == visitor->kind)
        visitor->visit(counters->owner.self);
    return 0;
}

void rq_queues_each_owner(rq_queue_kind kind, void (*visit)(void *owner))
{
    rq_registry_each(visit_owner, &(struct visitor){kind, visit});
}
