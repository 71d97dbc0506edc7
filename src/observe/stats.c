/* stats.c - reads the counters of the scheduler and of the queues. */
#include <ringq/stats.h>

#include "base/options.h"
#include "queue/class_tally.h"
#include "queue/registry.h"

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
    bool lists_queues;
};

static void add_wakeups(rq_wakeups *sum, struct rq_sleeper *sleeper)
{
    sum->doorbells += rq_load_relaxed(&sleeper->doorbells);
    sum->timeouts += rq_load_relaxed(&sleeper->timeouts);
}

rq_wakeups rq_supervisor_wakeups(void)
{
    rq_wakeups wakeups = {0};
    if (atomic_load(&rq_runtime.supervisor.is_open))
        add_wakeups(&wakeups, &rq_runtime.supervisor.sleeper);
    return wakeups;
}

static rq_class_stats workers_of(struct rq_class *cls)
{
    rq_class_stats stats = {.threads = rq_load_relaxed(&cls->threads),
                            .parked = rq_load_relaxed(&cls->parked),
                            .blocked = rq_load_relaxed(&cls->blocked)};
    rq_each_worker (worker, cls) {
        stats.idle += rq_load_relaxed(&worker->activity) == RQ_IDLE;
        stats.spawned_ended += rq_load_relaxed(&worker->spawned_ended);
        add_wakeups(&stats.wakeups, &worker->sleeper);
    }
    return stats;
}

static rq_queue_stats stats_of(rq_queue *queue)
{
    rq_queue_stats stats = {
        .name = queue->name,
        .id = queue->id,
        .qos = queue->usual_qos,
        .concurrency = queue->serial ? 0 : (int)rq_max(rq_read_once(&queue->concurrency), 1),
        .paused = rq_read_once(&queue->paused),
        .closed = rq_read_once(&queue->closed)};
    rq_tally_read(queue, &stats.tasks);
    return stats;
}

static int list_queue(struct snapshot *snapshot, rq_queue *queue)
{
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
    entry->stats = stats_of(queue);
    entry->stats.name = memcpy(entry->name, queue->name, name_size);
    snapshot->queues[snapshot->shown.queue_count++] = &entry->stats;
    return 0;
}

static int add_queue(rq_queue *queue, void *context)
{
    struct snapshot *snapshot = context;
    rq_tally_read(queue, &snapshot->classes[queue->usual_qos].tasks);
    bool is_gone = rq_read_once(&queue->fate) >= RQ_FINALIZING;
    return snapshot->lists_queues && !is_gone ? list_queue(snapshot, queue) : 0;
}

static int fill(struct snapshot *snapshot)
{
    for (rq_qos qos = RQ_QOS_BACKGROUND; qos < RQ_QOS_END; qos++) {
        snapshot->classes[qos] = workers_of(rq_class_of(qos));
        snapshot->shown.classes[qos] = &snapshot->classes[qos];
        rq_class_tally_read(qos, &snapshot->classes[qos].tasks);
    }
    int err = rq_registry_each(add_queue, snapshot);
    for (rq_qos qos = RQ_QOS_BACKGROUND; qos < RQ_QOS_END; qos++)
        rq_class_tally_keep_rising(qos, &snapshot->classes[qos].tasks);
    return err;
}

int rq_class_stats_get_sized(rq_qos qos, rq_class_stats *stats, size_t stats_size)
{
    if (rq_check_class(qos))
        return -EINVAL;
    if (!stats)
        return rq_fail(EINVAL, "stats is NULL");
    struct snapshot snapshot = {0};
    (void)fill(&snapshot);
    rq_results_write(stats, stats_size, &snapshot.classes[qos], sizeof *stats);
    return 0;
}

int rq_queue_stats_get_sized(rq_queue *queue, rq_queue_stats *stats, size_t stats_size)
{
    int err = rq_queue_check(queue);
    if (err || !stats)
        return err ? err : rq_fail(EINVAL, "stats is NULL");
    rq_queue_stats now = stats_of(queue);
    rq_results_write(stats, stats_size, &now, sizeof now);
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
    if (snapshot)
        snapshot->lists_queues = true;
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
    free(snapshot);
}
