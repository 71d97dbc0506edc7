/* stats.c - reads the counters of the scheduler and of the queues. */
#include <ringq/stats.h>

#include "base/options.h"
#include "queue/stats.h"
#include "sched/core/config.h"
#include "sched/core/pool.h"
#include "sched/core/ticker.h"
#include "sched/core/usage.h"
#include "sched/monitor/pool_sizing.h"
#include "uring/sleeper.h"

#include <ringq/watchdog.h>
#include <stdlib.h>
#include <string.h>

struct queue_entry {
    rq_queue_stats stats;
    char name[];
};

struct snapshot {
    rq_snapshot shown;
    rq_class_stats classes[RQ_QOS_END];
    rq_queue_stats **queues;
    size_t room;
    rq_queue_stats *totals; /* by number; only those in use have a name */
    const rq_queue_stats **used_totals;
};

static void add_wakeups(rq_wakeups *sum, struct rq_sleeper *sleeper)
{
    sum->doorbells += rq_load_relaxed(&sleeper->doorbells);
    sum->timeouts += rq_load_relaxed(&sleeper->timeouts);
}

rq_wakeups rq_supervisor_wakeups(void)
{
    rq_wakeups wakeups = {0};
    add_wakeups(&wakeups, rq_supervisor_sleeper());
    return wakeups;
}

static rq_class_stats workers_of(rq_qos qos)
{
    struct rq_pool_counts pool = rq_pool_counts(qos, false);
    rq_class_stats stats = {.threads = pool.threads,
                            .parked = pool.parked,
                            .blocked = pool.threads ? rq_pool_blocked(qos) : 0};
    struct rq_usage usage = {0};
    rq_each_worker (worker, qos) {
        rq_usage_add(worker, &usage);
        stats.idle += rq_load_relaxed(&worker->activity) == RQ_IDLE;
        stats.spawned_ended += rq_load_relaxed(&worker->spawned_ended);
        add_wakeups(&stats.wakeups, rq_worker_sleeper(worker));
    }
    stats.cpu_ns = usage.cpu_ns;
    stats.run_delay_ns = usage.run_delay_ns;
    return stats;
}

static int list_queue(const rq_queue_stats *queue, void *context)
{
    struct snapshot *snapshot = context;
    if (snapshot->shown.queue_count == snapshot->room) {
        size_t room = 2 * snapshot->room + 16;
        rq_queue_stats **queues = reallocarray(snapshot->queues, room, sizeof(rq_queue_stats *));
        if (!queues)
            return -ENOMEM;
        snapshot->queues = queues;
        snapshot->room = room;
    }
    size_t name_size = strlen(queue->name) + 1;
    struct queue_entry *entry = malloc(sizeof *entry + name_size);
    if (!entry)
        return -ENOMEM;
    entry->stats = *queue;
    entry->stats.name = memcpy(entry->name, queue->name, name_size);
    snapshot->queues[snapshot->shown.queue_count++] = &entry->stats;
    return 0;
}

static int fill(struct snapshot *snapshot)
{
    snapshot->totals = calloc(RQ_TOTALS_END, sizeof *snapshot->totals);
    snapshot->used_totals = calloc(RQ_TOTALS_END, sizeof(rq_queue_stats *));
    if (!snapshot->totals || !snapshot->used_totals)
        return -ENOMEM;
    rq_each_class (qos) {
        snapshot->classes[qos] = workers_of(qos);
        snapshot->shown.classes[qos] = &snapshot->classes[qos];
    }
    int err = rq_queue_stats_collect(snapshot->classes, snapshot->totals, list_queue, snapshot);
    for (unsigned number = 0, end = rq_totals_end(); number < end; number++)
        if (snapshot->totals[number].name)
            snapshot->used_totals[snapshot->shown.total_count++] = &snapshot->totals[number];
    snapshot->shown.totals = snapshot->used_totals;
    return err;
}

int rq_class_stats_get_sized(rq_qos qos, rq_class_stats *stats, size_t stats_size)
{
    if (rq_check_class(qos))
        return -EINVAL;
    if (!stats)
        return rq_fail(EINVAL, "stats is NULL");
    rq_class_stats classes[RQ_QOS_END] = {0};
    classes[qos] = workers_of(qos);
    (void)rq_queue_stats_collect(classes, NULL, NULL, NULL);
    rq_results_write(stats, stats_size, &classes[qos], sizeof *stats);
    return 0;
}

static int by_id(const void *a, const void *b)
{
    uint64_t first = (*(rq_queue_stats *const *)a)->id, second = (*(rq_queue_stats *const *)b)->id;
    return (first > second) - (first < second);
}

int rq_snapshot_create(rq_snapshot **out)
{
    if (!out)
        return rq_fail(EINVAL, "the pointer for the snapshot is NULL");
    *out = NULL;
    struct snapshot *snapshot = calloc(1, sizeof *snapshot);
    if (!snapshot || fill(snapshot)) {
        rq_snapshot_destroy((rq_snapshot *)snapshot);
        return rq_fail(ENOMEM, "no memory for the snapshot");
    }
    if (snapshot->queues)
        qsort(snapshot->queues, snapshot->shown.queue_count, sizeof(rq_queue_stats *), by_id);
    snapshot->shown.queues = (const rq_queue_stats *const *)snapshot->queues;
    snapshot->shown.overdue = rq_watchdog_overdue();
    snapshot->shown.supervisor_wakeups = rq_supervisor_wakeups();
    *out = &snapshot->shown;
    return 0;
}

void rq_snapshot_destroy(rq_snapshot *shown)
{
    struct snapshot *snapshot = (struct snapshot *)shown;
    if (!snapshot)
        return;
    for (size_t i = 0; i < shown->queue_count; i++)
        free(snapshot->queues[i]);
    free(snapshot->queues);
    free(snapshot->totals);
    free(snapshot->used_totals);
    free(snapshot);
}
