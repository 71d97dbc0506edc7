/* run_queue.h - runnables in order. Only workers of one class take its lock. Zero is empty. */
#ifndef RQ_SCHED_CORE_RUN_QUEUE_H
#define RQ_SCHED_CORE_RUN_QUEUE_H

#include "base/lock.h"
#include "sched/core/runnable.h"

struct rq_run_queue {
    /* The oldest, if it came to an empty queue. Usually it is the only one, and needs no lock. Only
     * the queue's owner fills it; the release there pairs with the exchange that empties it. */
    _Atomic(struct rq_runnable *) front;
    struct rq_lock lock;
    atomic_size_t count; /* a copy of chain.count, for those who only look */
    struct rq_chain chain;
};

static inline size_t rq_run_queue_count(struct rq_run_queue *queue)
{
    return rq_load_relaxed(&queue->count) + (rq_load_relaxed(&queue->front) != NULL);
}

/* The count, or at least 1 if an append may be under way. An appender that goes on to read a flag,
 * and a thread that wrote the flag before calling this, cannot both miss the other. */
static inline size_t rq_run_queue_fenced_count(struct rq_run_queue *queue)
{
    size_t busy = atomic_load(&queue->lock.held) != 0, count = rq_load_relaxed(&queue->count);
    return rq_max(busy, count) + (atomic_load(&queue->front) != NULL);
}

/* The owner only. There is no fence. Return: false if the queue is not empty. */
static inline bool rq_run_queue_put_lone(struct rq_run_queue *queue, struct rq_runnable *runnable)
{
    if (rq_run_queue_count(queue))
        return false;
    rq_store_release(&queue->front, runnable);
    return true;
}

/* Add @more at the back, or with @first ahead of all but the front. A full fence comes first. */
static inline void rq_run_queue_add(struct rq_run_queue *queue, struct rq_chain more, bool first)
{
    rq_lock(&queue->lock);
    rq_fence_after_lock();
    if (first) {
        rq_chain_append(&more, queue->chain);
        queue->chain = more;
    } else {
        rq_chain_append(&queue->chain, more);
    }
    rq_store_relaxed(&queue->count, queue->chain.count);
    rq_unlock(&queue->lock);
}

static inline struct rq_runnable *rq_run_queue_take_front(struct rq_run_queue *queue)
{
    return rq_load_relaxed(&queue->front) ? atomic_exchange(&queue->front, NULL) : NULL;
}

static inline struct rq_runnable *rq_run_queue_pop(struct rq_run_queue *queue)
{
    struct rq_runnable *front = rq_run_queue_take_front(queue);
    if (front || !rq_load_relaxed(&queue->count))
        return front;
    rq_lock(&queue->lock);
    struct rq_item *item = rq_chain_pop(&queue->chain);
    rq_store_relaxed(&queue->count, queue->chain.count);
    rq_unlock(&queue->lock);
    return rq_runnable_of(item);
}

/* The owner only: take the oldest and add @last, under one hold of the lock. The count stays the
 * same, so nobody need be told. Return: NULL, with nothing changed, if there is no such pair. */
static inline struct rq_runnable *rq_run_queue_rotate(struct rq_run_queue *queue,
                                                      struct rq_runnable *last)
{
    if (rq_load_relaxed(&queue->front) || !rq_load_relaxed(&queue->count))
        return NULL;
    rq_lock(&queue->lock);
    struct rq_item *item = rq_chain_pop(&queue->chain);
    if (item)
        rq_chain_append(&queue->chain, rq_chain_of(&last->item));
    const struct rq_item *next = queue->chain.first;
    rq_unlock(&queue->lock);
    /* It is most likely another fiber that has yielded, with its frames just below its struct. */
    if (next)
        rq_prefetch_range((const char *)next - 512, 768);
    return rq_runnable_of(item);
}

/* Take the older half, up to @most, or with SIZE_MAX all. If it is locked, only the front. */
static inline struct rq_chain rq_run_queue_steal(struct rq_run_queue *queue, size_t most)
{
    struct rq_runnable *front = rq_run_queue_take_front(queue);
    struct rq_chain stolen = front ? rq_chain_of(&front->item) : (struct rq_chain){0};
    if (!rq_load_relaxed(&queue->count) || !rq_try_lock(&queue->lock))
        return stolen;
    if (most == SIZE_MAX) {
        rq_chain_append(&stolen, queue->chain);
        queue->chain = (struct rq_chain){0};
    }
    while (stolen.count < most && stolen.count < queue->chain.count)
        rq_chain_append(&stolen, rq_chain_of(rq_chain_pop(&queue->chain)));
    rq_store_relaxed(&queue->count, queue->chain.count);
    rq_unlock(&queue->lock);
    return stolen;
}

#endif
