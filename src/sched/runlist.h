/* runlist.h - runnables in order. Only workers of one class take its lock. Zero is empty. */
#ifndef RQ_SCHED_RUNLIST_H
#define RQ_SCHED_RUNLIST_H

#include "base/lock.h"
#include "sched/runnable.h"

struct rq_runlist {
    /* The oldest, if it came to an empty list: usually it is the only one, and needs no lock. Only
     * the list's owner fills it; the release there pairs with the exchange that empties it. */
    _Atomic(struct rq_runnable *) front;
    atomic_bool reaching; /* the owner may take the front with no exchange; see below */
    atomic_uint thieves;  /* others that may be taking it */
    struct rq_lock lock;
    atomic_size_t count; /* a copy of chain.count, for those who only look */
    struct rq_chain chain;
};

static inline size_t rq_runlist_count(struct rq_runlist *list)
{
    return rq_load_relaxed(&list->count) + (rq_load_relaxed(&list->front) != NULL);
}

/* The owner only. There is no fence. Return: false if the list is not empty. */
static inline bool rq_runlist_put_lone(struct rq_runlist *list, struct rq_runnable *runnable)
{
    if (rq_runlist_count(list))
        return false;
    rq_store_release(&list->front, runnable);
    return true;
}

/* The owner only. */
static inline struct rq_runnable *rq_runlist_take_front(struct rq_runlist *list)
{
    return rq_load_relaxed(&list->front) ? atomic_exchange(&list->front, NULL) : NULL;
}

/* An owner that is about to pass a full fence anyway can take the front for free:
 *   owner:  write .reaching   fence   read .thieves    if none, take it
 *   thief:  write .thieves    fence   read .reaching   if false, take it
 * The owner must not block between these two calls. */
static inline void rq_runlist_reach(struct rq_runlist *list)
{
    rq_store_relaxed(&list->reaching, true);
}

static inline struct rq_runnable *rq_runlist_grasp(struct rq_runlist *list, bool wanted)
{
    struct rq_runnable *front = NULL;
    if (wanted && !atomic_load(&list->thieves)) {
        front = rq_load_relaxed(&list->front);
        rq_store_relaxed(&list->front, NULL);
    }
    rq_store_release(&list->reaching, false);
    return front;
}

static inline struct rq_runnable *rq_runlist_steal_front(struct rq_runlist *list)
{
    if (!rq_load_relaxed(&list->front))
        return NULL;
    atomic_fetch_add(&list->thieves, 1);
    struct rq_runnable *front =
        atomic_load(&list->reaching) ? NULL : atomic_exchange(&list->front, NULL);
    atomic_fetch_sub(&list->thieves, 1);
    return front;
}

static inline struct rq_runnable *rq_runnable_of(struct rq_item *item)
{
    return item ? rq_container_of(item, struct rq_runnable, item) : NULL;
}

/* A full fence comes before the change; see rq_runlist_settled_count(). */
static inline void rq_runlist_append(struct rq_runlist *list, struct rq_chain more)
{
    rq_lock(&list->lock);
    rq_fence_after_lock();
    rq_chain_append(&list->chain, more);
    rq_store_relaxed(&list->count, list->chain.count);
    rq_unlock(&list->lock);
}

/* The count, or at least 1 if an append may be under way. An appender that goes on to read a flag
 * and a thread that wrote the flag before calling this cannot both miss the other. */
static inline size_t rq_runlist_settled_count(struct rq_runlist *list)
{
    size_t busy = atomic_load(&list->lock.held);
    size_t count = rq_load_relaxed(&list->count);
    return rq_max(busy, count) + (atomic_load(&list->front) != NULL);
}

/* The owner only, or anyone where the front is not used. */
static inline struct rq_runnable *rq_runlist_pop(struct rq_runlist *list)
{
    struct rq_runnable *front = rq_runlist_take_front(list);
    if (front || !rq_load_relaxed(&list->count))
        return front;
    rq_lock(&list->lock);
    struct rq_item *item = rq_chain_pop(&list->chain);
    rq_store_relaxed(&list->count, list->chain.count);
    rq_unlock(&list->lock);
    return rq_runnable_of(item);
}

/* The owner of @list: put all of @other ahead of its own. Return: whether there was any. */
static inline bool rq_runlist_adopt(struct rq_runlist *list, struct rq_runlist *other)
{
    struct rq_runnable *front = rq_runlist_steal_front(other);
    struct rq_chain all = front ? rq_chain_of(&front->item) : (struct rq_chain){0};
    if (rq_load_relaxed(&other->count) && rq_try_lock(&other->lock)) {
        rq_chain_append(&all, other->chain);
        other->chain = (struct rq_chain){0};
        rq_store_relaxed(&other->count, 0);
        rq_unlock(&other->lock);
    }
    if (!all.count)
        return false;
    rq_lock(&list->lock);
    rq_fence_after_lock();
    rq_chain_append(&all, list->chain);
    list->chain = all;
    rq_store_relaxed(&list->count, all.count);
    rq_unlock(&list->lock);
    return true;
}

/* Take the older half, up to @most; no more than the front if the list is in use. */
static inline struct rq_chain rq_runlist_steal(struct rq_runlist *list, size_t most)
{
    struct rq_runnable *front = rq_runlist_steal_front(list);
    struct rq_chain loot = front ? rq_chain_of(&front->item) : (struct rq_chain){0};
    if (!rq_load_relaxed(&list->count) || !rq_try_lock(&list->lock))
        return loot;
    while (loot.count < most && loot.count < list->chain.count)
        rq_chain_append(&loot, rq_chain_of(rq_chain_pop(&list->chain)));
    rq_store_relaxed(&list->count, list->chain.count);
    rq_unlock(&list->lock);
    return loot;
}

#endif
