/* tally.c - keeps and reads the counts of one queue. */
#include "queue/tally.h"

#include "queue/class_tally.h"

#include <string.h>

/* Return: what *@slot points to, which is first made of @size zeroes; NULL when out of memory. The
 * exchange publishes the zeroes; it pairs with each load of that pointer. */
static void *made_on_first_use(_Atomic(void *) *slot, size_t size)
{
    void *known = atomic_load(slot), *made;
    if (known || !(made = rq_alloc(size)))
        return known;
    if (atomic_compare_exchange_strong(slot, &known, memset(made, 0, size)))
        return made;
    rq_free(made);
    return known;
}

struct rq_tally *rq_tally_of(rq_queue *queue)
{
    return made_on_first_use(&queue->tally, sizeof(struct rq_tally));
}

void rq_tally_free(struct rq_tally *tally)
{
    if (tally)
        rq_free(atomic_load(&tally->timings));
    rq_free(tally);
}

struct rq_tally *rq_tally_or_class(rq_queue *queue)
{
    struct rq_tally *tally = rq_tally_of(queue);
    return tally ? tally : rq_class_tally(queue->usual_qos);
}

void rq_tally_first_drops(rq_queue *queue, uint64_t count)
{
    atomic_fetch_add(&rq_tally_or_class(queue)->dropped, count);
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
    struct rq_timings *timings = tally ? made_on_first_use(&tally->timings, sizeof *timings) : NULL;
    if (timings) {
        note_time(&timings->wait, wait_ns);
        note_time(&timings->run, run_ns);
    }
}

static void read_timing(struct rq_timing *timing, rq_histogram *sum)
{
    sum->sum_ns += rq_load_relaxed(&timing->sum_ns);
    for (int i = 0; i < RQ_HISTOGRAM_BUCKETS; i++)
        sum->buckets[i] += rq_load_relaxed(&timing->buckets[i]);
}

void rq_tally_add_up(struct rq_tally *tally, rq_task_stats *sum)
{
    sum->dropped += rq_load_relaxed(&tally->dropped);
    sum->refused += rq_load_relaxed(&tally->refused);
    sum->overruns += rq_load_relaxed(&tally->overruns);
    sum->late_starts += rq_load_relaxed(&tally->late_starts);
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
        rq_tally_add_up(tally, sum);
    sum->finished += rq_read_once(&queue->finished);
    sum->running += rq_read_once(&queue->started);
    sum->depth += rq_waiting_estimate(queue);
    sum->submitted += rq_submitted_count(queue);
}
