/* class_tally.c - the counts of a class that none of its live queues holds. */
#include "queue/class_tally.h"

#include "sched/runtime.h"

#include <string.h>

/* rq_task_stats as an array. Two of its numbers are levels; the rest only rise. */
enum {
    NUMBERS = sizeof(rq_task_stats) / sizeof(uint64_t),
    DEPTH = offsetof(rq_task_stats, depth) / sizeof(uint64_t),
    RUNNING = offsetof(rq_task_stats, running) / sizeof(uint64_t)
};
union numbers {
    rq_task_stats stats;
    uint64_t all[NUMBERS];
};

static struct class_counts {
    RQ_OWN_LINE struct rq_tally unplaced; /* what found no memory in its queue */
    _Atomic uint64_t retired[NUMBERS], highest[NUMBERS];
} classes[RQ_QOS_END];

static void forget_in_child(void)
{
    memset(classes, 0, sizeof classes);
}

void rq_class_tallies_prepare(void)
{
    static struct rq_fork_hook fork_hook = {.in_child = forget_in_child};
    rq_runtime_add_fork_hook(&fork_hook);
}

struct rq_tally *rq_class_tally(rq_qos qos)
{
    return &classes[qos].unplaced;
}

void rq_class_tally_retire(rq_queue *queue)
{
    union numbers last = {0};
    rq_tally_read(queue, &last.stats);
    for (size_t i = 0; i < NUMBERS; i++)
        if (last.all[i]) /* pairs with rq_class_tally_read(): the queue is seen to have left */
            atomic_fetch_add(&classes[queue->usual_qos].retired[i], last.all[i]);
}

void rq_class_tally_read(rq_qos qos, rq_task_stats *sum)
{
    union numbers numbers = {*sum};
    for (size_t i = 0; i < NUMBERS; i++)
        numbers.all[i] += atomic_load(&classes[qos].retired[i]);
    *sum = numbers.stats;
    rq_tally_add_up(&classes[qos].unplaced, sum);
}

void rq_class_tally_keep_rising(rq_qos qos, rq_task_stats *sum)
{
    union numbers numbers = {*sum};
    for (size_t i = 0; i < NUMBERS; i++) {
        if (i == DEPTH || i == RUNNING)
            continue;
        uint64_t shown = rq_atomic_raise(&classes[qos].highest[i], numbers.all[i]);
        numbers.all[i] = rq_max(numbers.all[i], shown);
    }
    *sum = numbers.stats;
}
