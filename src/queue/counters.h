/* counters.h - what a queue counts. Counts are read with no lock, so a reader holds up no queue. */
#ifndef RQ_QUEUE_COUNTERS_H
#define RQ_QUEUE_COUNTERS_H

#include "queue/internal.h"

#include <ringq/stats.h>

/* Most queues never need these, so they are made on first use. */
struct counters {
    _Atomic uint64_t dropped; /* written under the queue's lock */
    _Atomic uint64_t refused, overruns, late_starts;
    _Atomic(void *) timings; /* NULL until the first sample */
    uint64_t start_limit_ns; /* the queue's rarer options; constant */
    rq_overrun_fn on_late_start, on_overrun_end;
};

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

void rq_counters_add_sample(rq_queue *queue, uint64_t wait_ns, uint64_t run_ns);

/* Add a queue's figures to @sum. */
void rq_counters_read(rq_queue *queue, rq_task_stats *sum);

/* The queue has left the registry: keep its counts for its class. Later, free its counters. */
void rq_counters_retire(rq_queue *queue);
void rq_counters_free(rq_queue *queue);

/* Add the counts of a class that none of its live queues has. Read them before the registry. */
void rq_counters_read_class(rq_qos qos, rq_task_stats *sum);

/* A sum misses a queue that retires while it is being made. Raise its counts to the highest that
 * the class has shown, so that none ever falls. */
void rq_counters_keep_rising(rq_qos qos, rq_task_stats *sum);

void rq_counters_forget(void);

#endif
