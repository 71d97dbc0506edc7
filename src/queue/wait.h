/* wait.h - the two halves of a drain. */
#ifndef RQ_QUEUE_WAIT_H
#define RQ_QUEUE_WAIT_H

#include "queue/settle.h"

/* Return: as rq_queue_check(), or -EDEADLK. */
int rq_queue_check_may_drain(const rq_queue *queue);

/* Called with both locks held, and releases them. Return: as rq_queue_drain(). */
int rq_settle_and_drain(rq_queue *queue, struct rq_effects *effects, uint64_t deadline);

#endif
