/* barrier.h - holds new tasks back while a caller waits for the earlier ones.
 *
 * A held task is a DELAYED record that the heap has down for RQ_FOREVER; its .due is the real
 * time. Both calls need the queue's lock. */
#ifndef RQ_QUEUE_BARRIER_H
#define RQ_QUEUE_BARRIER_H

#include "queue/state.h"

static inline bool rq_has_barrier(const rq_queue *queue)
{
    return rq_unlikely(queue->annex && queue->annex->has_barrier);
}

/* Accept a plain post as a held record. Return: 0 or -ENOMEM. */
int rq_barrier_hold_post(rq_queue *queue, struct rq_post post);

#endif
