/* stats.c - reads the figures of one queue, or of all. */
#include "queue/stats.h"

#include "base/options.h"
#include "queue/counters.h"
#include "queue/registry.h"

struct collection {
    rq_class_stats *classes;
    int (*visit)(const rq_queue_stats *stats, void *context);
    void *context;
};

static rq_queue_stats stats_of(rq_queue *queue)
{
    rq_queue_stats stats = {
        .name = queue->name,
        .id = queue->id,
        .qos = queue->usual_qos,
        .concurrency = queue->serial ? 0 : (int)rq_max(rq_read_once(&queue->concurrency), 1),
        .paused = rq_read_once(&queue->paused),
        .closed = rq_read_once(&queue->closed)};
    rq_counters_read(queue, &stats.tasks);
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
    rq_counters_read(queue, &collection->classes[queue->usual_qos].tasks);
    if (!collection->visit || rq_read_once(&queue->lifecycle) >= FINALIZING)
        return 0;
    rq_queue_stats stats = stats_of(queue);
    return collection->visit(&stats, collection->context);
}

int rq_queue_stats_collect(rq_class_stats classes[RQ_QOS_END],
                           int (*visit)(const rq_queue_stats *stats, void *context), void *context)
{
    rq_each_class (qos)
        rq_counters_read_class(qos, &classes[qos].tasks);
    int err = rq_registry_each(collect, &(struct collection){classes, visit, context});
    rq_each_class (qos)
        rq_counters_keep_rising(qos, &classes[qos].tasks);
    return err;
}

void rq_queue_stats_forget(void)
{
    rq_counters_forget();
}
