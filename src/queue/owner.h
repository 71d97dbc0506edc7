/* owner.h - the figures of a batch or dispatcher. Statistics show its queue, but count its units or
 * jobs in place of the tasks that carry them. */
#ifndef RQ_QUEUE_OWNER_H
#define RQ_QUEUE_OWNER_H

#include <ringq/queue.h>
#include <ringq/stats.h>

struct rq_owner_ops {
    rq_queue_kind kind;
    /* Fill in the outcomes and retries, and the tasks submitted, waiting and running; correct
     * the refused ones. Any
     * thread calls it, and it must take no lock. */
    void (*count)(const void *owner, rq_queue_stats *stats);
    /* Nobody will call .count again. That can be long after the queue's destroy. */
    void (*release)(void *owner);
};

struct rq_owner {
    const struct rq_owner_ops *ops; /* or NULL */
    void *self;
};

/* As rq_queue_create(). After a failure, .release is not called. */
int rq_queue_create_owned(rq_queue **out, const rq_queue_opts *opts, struct rq_owner owner);

/* A batch's units are no tasks, so it has them timed. They are numbered from 0, and start in that
 * order. The first call may be made under a lock. */
struct rq_stopwatch {
    uint64_t weight; /* 0 unless the unit is timed */
    uint64_t waited_ns, began;
};
void rq_sample_unit_added(rq_queue *queue, uint64_t index);
void rq_sample_unit_began(rq_queue *queue, uint64_t index, struct rq_stopwatch *stopwatch);
void rq_sample_unit_ended(rq_queue *queue, const struct rq_stopwatch *stopwatch);

#endif
