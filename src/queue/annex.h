/* annex.h - a queue's annex, and the timer that stands for its earliest deadline.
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

/* Whether a worker of class @qos must come and call rq_tend_timer(). */
bool rq_timer_needs_tending(const rq_queue *queue, rq_qos qos);
void rq_tend_timer(rq_queue *queue, struct rq_worker *worker);

#endif
