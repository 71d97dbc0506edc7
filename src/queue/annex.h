/* annex.h - a queue's annex: what it needs only while it has deadlines or guests.
 * Every call needs the queue's lock, and all but the first an annex. */
#ifndef RQ_QUEUE_ANNEX_H
#define RQ_QUEUE_ANNEX_H

#include "queue/state.h"

/* Return: false when out of memory. */
bool rq_annex_ensure(rq_queue *queue);
void rq_annex_free_if_unused(rq_queue *queue);

static inline struct rq_annex_class *rq_annex_class(const rq_queue *queue, rq_qos qos)
{
    return &queue->annex->classes[qos - 1];
}

static inline bool rq_is_guest(const struct rq_task *task)
{
    return task->boost || task->qos != task->queue->qos;
}

#endif
