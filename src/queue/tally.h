/* tally.h - what a queue counts. Counts are read with no lock, so a reader holds up no queue. */
#ifndef RQ_QUEUE_TALLY_H
#define RQ_QUEUE_TALLY_H

#include "queue/state.h"

#include <ringq/stats.h>

struct rq_timings {
    struct rq_timing {
        _Atomic uint64_t sum_ns, buckets[RQ_HISTOGRAM_BUCKETS];
    } wait, run;
};

/* Most queues never need one, so it is made on first use. It is freed with the queue. */
struct rq_tally {
    _Atomic uint64_t dropped; /* written under the queue's lock */
    _Atomic uint64_t refused, overruns, late_starts;
    _Atomic(void *) timings; /* its rq_timings; NULL until the first sample */

    uint64_t start_limit_ns; /* the rarer options; constant */
    rq_overrun_fn on_late_start, on_overrun_end;
};

/* Return: the queue's, or NULL when out of memory. */
struct rq_tally *rq_tally_of(rq_queue *queue);

/* NULL is ignored. */
void rq_tally_free(struct rq_tally *tally);

/* Add one to a counter. Without memory, only the class counts it. */
#define rq_tally_add(queue, counter) atomic_fetch_add(&rq_tally_or_class(queue)->counter, 1)
struct rq_tally *rq_tally_or_class(rq_queue *queue);

/* With the lock held. */
void rq_tally_first_drops(rq_queue *queue, uint64_t count);
static inline void rq_tally_drops(rq_queue *queue, uint64_t count)
{
    struct rq_tally *tally = atomic_load(&queue->tally);
    if (rq_likely(tally))
        rq_add_relaxed(&tally->dropped, count);
    else
        rq_tally_first_drops(queue, count);
}

void rq_tally_sample(rq_queue *queue, uint64_t wait_ns, uint64_t run_ns);

/* Add a tally's counts, or all of a queue's figures, to @sum. */
void rq_tally_add_up(struct rq_tally *tally, rq_task_stats *sum);
void rq_tally_read(rq_queue *queue, rq_task_stats *sum);

#endif
