/* counters.h - what a queue counts. Counts are read with no lock, so a reader holds up no queue. */
#ifndef RQ_QUEUE_COUNTERS_H
#define RQ_QUEUE_COUNTERS_H

#include "queue/internal.h"
#include "queue/marks.h"
#include "queue/owner.h"

#include <ringq/stats.h>

/* Most queues never need these, so they are made on first use. */
struct counters {
    _Atomic uint64_t dropped; /* written under the queue's lock */
    _Atomic uint64_t refused, overruns, late_starts;
    _Atomic(void *) timings; /* NULL until the first sample, or a reader finds a backlog */
    uint64_t start_limit_ns; /* the queue's rarer options; constant */
    rq_overrun_fn on_late_start, on_overrun_end;
    struct rq_owner owner;
};

/* What samples have shown. Posts wait in one line, which marks can follow. Records overtake each
 * other and fall due later, so each of those that are sampled is kept track of. */
struct timings {
    struct timing {
        _Atomic uint64_t sum_ns, buckets[RQ_HISTOGRAM_BUCKETS];
    } wait, run;
    struct rq_marks marks;
    struct rq_lock lock;       /* innermost */
    struct rq_heap records;    /* under .lock: samples of waiting records, by when they are due */
    _Atomic uint64_t earliest; /* written under .lock: the first of those times, or 0 */
};

static inline rq_queue_kind kind_of(const rq_queue *queue)
{
    const struct counters *counters = atomic_load(&queue->counters);
    return counters && counters->owner.ops ? counters->owner.ops->kind : RQ_KIND_QUEUE;
}

/* Return: the queue's; or, if there is no memory for those, its class's. */
struct counters *rq_counters_of(rq_queue *queue);

#define count_one(queue, counter) atomic_fetch_add(&rq_counters_of(queue)->counter, 1)

/* With the lock held. */
static inline void count_drop(rq_queue *queue)
{
    struct counters *counters = atomic_load(&queue->counters);
    if (rq_likely(counters))
        rq_add_relaxed(&counters->dropped, 1);
    else
        count_one(queue, dropped);
}

/* Return: the queue's; NULL when out of memory. The second does not allocate them. */
struct timings *rq_timings_of(rq_queue *queue);
struct timings *rq_timings_peek(const rq_queue *queue);

/* Count a sample @weight times. */
void rq_timings_add(struct timings *timings, uint64_t wait_ns, uint64_t run_ns, uint64_t weight);

/* The queue's plain posts, or its batch's units. */
struct rq_line rq_line_of(rq_queue *queue);

/* All figures of a queue but .oldest_wait_ns. */
void rq_counters_read(rq_queue *queue, rq_queue_stats *stats);

/* Return: that figure, as far as @timings show it. */
uint64_t rq_timings_oldest_wait(const struct timings *timings, struct rq_line line, uint64_t now);

/* The same now. It leaves a mark, so that the next reader knows at least of this wait. */
uint64_t rq_counters_oldest_wait(rq_queue *queue);

/* The queue has left the registry: keep its counts in its total. Later, free its counters. */
void rq_counters_retire(rq_queue *queue);
void rq_counters_free(rq_queue *queue);

/* Add the counts of a class's queues that had no memory for their own. */
void rq_counters_read_fallback(rq_qos qos, rq_task_stats *sum);

void rq_counters_forget(void);

#endif
