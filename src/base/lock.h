/* lock.h - a lock for short sections, which costs one atomic exchange. Zero is unlocked.
 *
 * Unlocking is a plain store and wakes nobody: a waiter backs off, then naps. Under contention
 * each thread therefore gets a long undisturbed run, with the data in its own cache, and a
 * preempted holder gets the waiter's CPU. The store is the holder's last touch of the lock, so the
 * next holder may free it. */
#ifndef RQ_BASE_LOCK_H
#define RQ_BASE_LOCK_H

#include "base/compiler.h"

struct rq_lock {
    atomic_uint held;
};

/* One step of waiting for another thread, each longer than the last. Start *round at 0. */
void rq_back_off(unsigned *round);

void rq_lock_contended(struct rq_lock *lock);

static inline bool rq_try_lock(struct rq_lock *lock)
{
    return !atomic_exchange(&lock->held, 1); /* pairs with rq_unlock() */
}

static inline void rq_lock(struct rq_lock *lock)
{
    if (rq_unlikely(!rq_try_lock(lock)))
        rq_lock_contended(lock);
}

static inline void rq_unlock(struct rq_lock *lock)
{
    rq_store_release(&lock->held, 0);
}

/* Makes the rq_lock() just before it a full fence, which on x86 it already is. */
static inline void rq_fence_after_lock(void)
{
#ifndef __x86_64__
    rq_fence();
#endif
}

#endif
