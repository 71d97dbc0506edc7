/* runlist.h - runnables in order. Only workers of one class take its lock. Zero is empty. */
#ifndef RQ_SCHED_RUNLIST_H
#define RQ_SCHED_RUNLIST_H

#include "base/lock.h"
#include "sched/runnable.h"

struct rq_runlist {
    struct rq_lock lock;
    atomic_size_t count; /* a copy of chain.count, for those who only look */
    struct rq_chain chain;
};

static inline struct rq_runnable *rq_runnable_of(struct rq_item *item)
{
    return item ? rq_container_of(item, struct rq_runnable, item) : NULL;
}

/* A full fence comes before the change; see rq_runlist_settled_count(). Return: the new count. */
static inline size_t rq_runlist_append(struct rq_runlist *list, struct rq_chain more)
{
    rq_lock(&list->lock);
    rq_fence_after_lock();
    rq_chain_append(&list->chain, more);
    size_t count = list->chain.count;
    rq_poke(&list->count, count);
    rq_unlock(&list->lock);
    return count;
}

/* The count, or at least 1 if an append may be under way. An appender that goes on to read a flag
 * and a thread that wrote the flag before calling this cannot both miss the other. */
static inline size_t rq_runlist_settled_count(struct rq_runlist *list)
{
    size_t busy = atomic_load(&list->lock.held);
    size_t count = rq_peek(&list->count);
    return rq_max(busy, count);
}

static inline struct rq_runnable *rq_runlist_pop(struct rq_runlist *list)
{
    if (!rq_peek(&list->count))
        return NULL;
    rq_lock(&list->lock);
    struct rq_item *item = rq_chain_pop(&list->chain);
    rq_poke(&list->count, list->chain.count);
    rq_unlock(&list->lock);
    return rq_runnable_of(item);
}

/* Take the older half, up to @most; nothing if the list is in use. */
static inline struct rq_chain rq_runlist_steal(struct rq_runlist *list, size_t most)
{
    struct rq_chain loot = {0};
    if (!rq_try_lock(&list->lock))
        return loot;
    while (loot.count < most && loot.count < list->chain.count)
        rq_chain_append(&loot, rq_chain_of(rq_chain_pop(&list->chain)));
    rq_poke(&list->count, list->chain.count);
    rq_unlock(&list->lock);
    return loot;
}

#endif
