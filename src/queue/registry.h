/* registry.h - every queue of the process, from its creation until it is released.
 * No call takes a lock or waits for another, so any class may use any of them. */
#ifndef RQ_QUEUE_REGISTRY_H
#define RQ_QUEUE_REGISTRY_H

#include "queue/internal.h"

/* Segment n has the places from 2^n up to 2^(n+1), so the table grows without being copied. */
enum {
    FIRST_SEGMENT = 8,
    SEGMENTS = 31,
    FIRST_PLACE = 1 << FIRST_SEGMENT
};

struct registry_entry {
    rq_queue *queue;
    atomic_uint holds; /* the queue's own and one for each visit; above 0 it publishes .queue */
    atomic_uint below; /* in the stack */
};

/* Keep a queue's memory, and no more than that. */
static inline void rq_queue_retain(rq_queue *queue)
{
    atomic_fetch_add_explicit(&queue->references, 1, memory_order_relaxed);
}

void rq_queue_release(rq_queue *queue);

/* Return: a place for rq_registry_enter() or rq_registry_unreserve(), or 0 when out of memory. */
uint32_t rq_registry_reserve(void);
void rq_registry_unreserve(uint32_t place);

/* Publish @queue at its .place. The registry takes over the queue's first reference. */
void rq_registry_enter(rq_queue *queue);

/* The queue is RELEASED. Its reference is let go now, or when the last visit to it ends. */
void rq_registry_leave(rq_queue *queue);

/* Call @visit, in no order, for each queue that exists throughout, and maybe for others that come
 * or go meanwhile. It may block, and may lock the queue, whose memory is held; but the
 * queue may have any .lifecycle. Return: 0, or the first other result of @visit, which ends the
 * walk. */
int rq_registry_each(int (*visit)(rq_queue *queue, void *context), void *context);

/* For a reader outside the process: the SEGMENTS pointers, and the end of the places in use. */
struct rq_registry_location {
    const void *segments, *used;
};
struct rq_registry_location rq_registry_locate(void);

#endif
