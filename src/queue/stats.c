/* stats.c - reads the figures of one queue, or of all. */
#include "queue/stats.h"

#include "base/options.h"
#include "queue/counters.h"
#include "queue/registry.h"

struct collection {
    rq_queue_stats classes[RQ_QOS_END], *totals;
    int (*visit)(const rq_queue_stats *stats, void *context);
    void *context;
};

static rq_queue_stats stats_of(rq_queue *queue)
{
    rq_queue_stats stats;
    rq_counters_read(queue, &stats);
    if (stats.tasks.depth)
        stats.oldest_wait_ns = rq_counters_oldest_wait(queue);
    return stats;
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

static int collect(rq_queue *queue, void *context)
{
    struct collection *collection = context;
    rq_queue_stats stats = stats_of(queue);
    stats.queue_count = rq_read_once(&queue->lifecycle) < FINALIZING;
    rq_stats_add(&collection->classes[stats.qos], &stats);
    if (!collection->totals)
        return 0;
    rq_stats_add(&collection->totals[rq_total_find(&stats)], &stats);
    return stats.queue_count ? collection->visit(&stats, collection->context) : 0;
}

int rq_queue_stats_collect(rq_class_stats classes[RQ_QOS_END], rq_queue_stats *totals,
                           int (*visit)(const rq_queue_stats *stats, void *context), void *context)
{
    struct collection collection = {.totals = totals, .visit = visit, .context = context};
    for (unsigned number = 0, end = rq_totals_end(); number < end; number++) {
        rq_queue_stats retired = {0};
        if (!rq_total_describe(number, &retired))
            continue;
        rq_total_read_retired(number, &retired);
        rq_stats_add(&collection.classes[retired.qos], &retired);
        if (totals)
            totals[number] = retired;
    }
    int err = rq_registry_each(collect, &collection);
    for (unsigned number = 0, end = totals ? rq_totals_end() : 0; number < end; number++)
        if (rq_total_describe(number, &totals[number]))
            rq_total_keep_rising(number, &totals[number]);
    rq_each_class (qos) {
        rq_queue_stats *sum = &collection.classes[qos];
        rq_counters_read_fallback(qos, &sum->tasks);
        rq_class_keep_rising(qos, sum);
        classes[qos].tasks = sum->tasks;
        classes[qos].oldest_wait_ns = sum->oldest_wait_ns;
    }
    return err;
}

void rq_queue_stats_forget(void)
{
    rq_counters_forget();
    rq_totals_forget();
}
