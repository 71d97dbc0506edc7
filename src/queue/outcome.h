/* outcome.h - tells everyone who cares that tasks have run or been dropped.
 * Both calls need the queue's lock. */
#ifndef RQ_QUEUE_OUTCOME_H
#define RQ_QUEUE_OUTCOME_H

#include "queue/settle.h"

/* Stands in .drainers. */
struct rq_drainer {
    struct rq_waiter waiter;
    uint64_t ends[RQ_ENTRANCES]; /* it waits for the tasks numbered below these */
    size_t remaining;
};

/* @count tasks of one entrance, numbered on from @ticket, have their outcomes. */
void rq_tell_drainers(rq_queue *queue, uint64_t ticket, uint64_t count, struct rq_effects *effects);

/* Give a TAKEN record its outcome, and give up the queue's reference to it. */
void rq_conclude(rq_queue *queue, struct rq_task *task, rq_task_state outcome,
                 struct rq_effects *effects);

#endif
