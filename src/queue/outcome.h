/* outcome.h - tells everyone who cares that tasks have run or been dropped.
 * Every call needs the head's lock. */
#ifndef RQ_QUEUE_OUTCOME_H
#define RQ_QUEUE_OUTCOME_H

#include "queue/internal.h"

/* Drainers are listed in order of arrival, and each counts only the tasks that came after the one
 * before it. So the end of a task concerns one drainer, which is usually the first. */
struct drainer {
    struct rq_waiter waiter;
    uint64_t ends[2]; /* it waits for the posts, and the records, with tickets below these */
    size_t remaining;
};

/* The task with @ticket has its outcome. */
void rq_tell_drainers(rq_queue *queue, uint64_t ticket);

/* A drainer's wait has failed. */
void rq_withdraw_drainer(rq_queue *queue, struct drainer *drainer);

/* Give a TAKEN record its outcome, and give up the queue's reference to it. The lock must be
 * released before another record that names a set of completions is concluded. */
void rq_conclude(rq_queue *queue, struct rq_task *task, rq_task_state outcome);

#endif
