/* tally.c - keeps and reads the counts of queues, and of the classes that they belong to. */
#include "queue/tally.h"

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

__attribute__((constructor)) static void handle_forks(void)
{
    pthread_atfork(NULL, NULL, forget_in_child);
}

static void *new_zeroed(size_t size)
{
    void *block = rq_alloc(size);
    return block ? memset(block, 0, size) : NULL;
}

/* Here and below, the exchange publishes the zeroes; it pairs with each load of that pointer. */
struct rq_tally *rq_tally_of(rq_queue *queue)
{
    struct rq_tally *tally = atomic_load(&queue->tally), *made;
    if (tally || !(made = new_zeroed(sizeof *made)))
        return tally;
    if (atomic_compare_exchange_strong(&queue->tally, &tally, made))
        return made;
    rq_free(made);
    return tally;
}

static struct rq_timings *timings_of(struct rq_tally *tally)
{
    struct rq_timings *timings = atomic_load(&tally->timings), *made;
    if (timings || !(made = new_zeroed(sizeof *made)))
        return timings;
    if (atomic_compare_exchange_strong(&tally->timings, &timings, made))
        return made;
    rq_free(made);
    return timings;
}

void rq_queue_free(rq_queue *queue)
{
    struct rq_tally *tally = atomic_load(&queue->tally);
    if (tally)
        rq_free(atomic_load(&tally->timings));
    rq_free(tally);
    rq_free(queue);
}

struct rq_tally *rq_tally_or_class(rq_queue *queue)
{
    struct rq_tally *tally = rq_tally_of(queue);
    return tally ? tally : &classes[queue->usual_qos].unplaced;
}

void rq_tally_drops(rq_queue *queue, uint64_t count)
{
    struct rq_tally *tally = rq_tally_of(queue);
    if (tally)
        rq_bump(&tally->dropped, count);
    else
        atomic_fetch_add(&classes[queue->qos].unplaced.dropped, count);
}

uint64_t rq_histogram_bound(int bucket)
{
    return (unsigned)bucket < RQ_HISTOGRAM_BUCKETS - 1 ? RQ_US(1) << 2 * bucket : RQ_FOREVER;
}

static void note_time(struct rq_timing *timing, uint64_t ns)
{
    int bucket = 0;
    while (ns > rq_histogram_bound(bucket))
        bucket++;
    atomic_fetch_add(&timing->buckets[bucket], 1);
    atomic_fetch_add(&timing->sum_ns, ns);
}

void rq_tally_sample(rq_queue *queue, uint64_t wait_ns, uint64_t run_ns)
{
    struct rq_tally *tally = rq_tally_of(queue);
    struct rq_timings *timings = tally ? timings_of(tally) : NULL;
    if (timings) {
        note_time(&timings->wait, wait_ns);
        note_time(&timings->run, run_ns);
    }
}

static void read_timing(struct rq_timing *timing, rq_histogram *sum)
{
    sum->sum_ns += rq_peek(&timing->sum_ns);
    for (int i = 0; i < RQ_HISTOGRAM_BUCKETS; i++)
        sum->buckets[i] += rq_peek(&timing->buckets[i]);
}

static void read_tally(struct rq_tally *tally, rq_task_stats *sum)
{
    sum->dropped += rq_peek(&tally->dropped);
    sum->refused += rq_peek(&tally->refused);
    sum->overruns += rq_peek(&tally->overruns);
    sum->late_starts += rq_peek(&tally->late_starts);
    struct rq_timings *timings = atomic_load(&tally->timings);
    if (timings) {
        read_timing(&timings->wait, &sum->wait);
        read_timing(&timings->run, &sum->run);
    }
}

void rq_tally_read(rq_queue *queue, rq_task_stats *sum)
{
    struct rq_tally *tally = atomic_load(&queue->tally);
    if (tally)
        read_tally(tally, sum);
    sum->finished += rq_glance(&queue->finished);
    sum->running += rq_glance(&queue->started);
    sum->depth += rq_waiting_estimate(queue);
    sum->submitted += rq_peek(&queue->tail.fifo.pushed) + rq_glance(&queue->records_submitted);
}

void rq_tally_retire(rq_queue *queue)
{
    union numbers last = {0};
    rq_tally_read(queue, &last.stats);
    for (size_t i = 0; i < NUMBERS; i++)
        if (last.all[i]) /* pairs with rq_tally_read_retired(): the queue is seen to have left */
            atomic_fetch_add(&classes[queue->usual_qos].retired[i], last.all[i]);
}

void rq_tally_read_retired(rq_qos qos, rq_task_stats *sum)
{
    union numbers numbers = {*sum};
    for (size_t i = 0; i < NUMBERS; i++)
        numbers.all[i] += atomic_load(&classes[qos].retired[i]);
    *sum = numbers.stats;
    read_tally(&classes[qos].unplaced, sum);
}

void rq_tally_keep_rising(rq_qos qos, rq_task_stats *sum)
{
    union numbers numbers = {*sum};
    for (size_t i = 0; i < NUMBERS; i++) {
        if (i == DEPTH || i == RUNNING)
            continue;
        uint64_t shown = rq_peek(&classes[qos].highest[i]);
        while (shown < numbers.all[i] &&
               !atomic_compare_exchange_weak(&classes[qos].highest[i], &shown, numbers.all[i])) {
        }
        numbers.all[i] = rq_max(numbers.all[i], shown);
    }
    *sum = numbers.stats;
}
