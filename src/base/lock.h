/* lock.h - a lock for short sections that make no system call. Zero is unlocked.
 *
 * It costs one compare-and-swap, and unlocking is a plain store. That store is the holder's last
 * touch of the lock, so the next holder may free it. The lock names its holder's thread, so that a
 * waiter that has to sleep can lend that its priority. */
#ifndef RQ_BASE_LOCK_H
#define RQ_BASE_LOCK_H

#include "base/assert.h"

struct rq_lock {
    atomic_uint held; /* the holder's tag, or 0 */
};

/* A thread's tag is this, until it sets another. */
enum {
    RQ_UNTAGGED = 1
};

/* Others may add this bit to a held lock, if its holders release it with a compare-and-swap. */
#define RQ_LOCK_NOTE 0x80000000U

static inline unsigned rq_tag_in(unsigned held)
{
    return held & ~RQ_LOCK_NOTE;
}

extern RQ_HIDDEN RQ_THREAD_LOCAL unsigned rq_this_lock_tag;
void rq_lock_set_tag(unsigned tag);
unsigned rq_find_lock_tag(void);

/* A fiber changes threads, so this too must not be reused; see rq_current_strand(). */
static inline unsigned rq_lock_tag(void)
{
#ifdef __x86_64__
    uintptr_t tag;
    __asm__ volatile("movq rq_this_lock_tag@gottpoff(%%rip), %0; movl %%fs:(%0), %k0" : "=r"(tag));
    return (unsigned)tag;
#else
    return rq_find_lock_tag();
#endif
}

/* A waiter calls @hook with the holder's tag before each sleep, and with 0 once it has the lock. */
void rq_lock_set_sleep_hook(void (*hook)(unsigned holder));

/* How many threads sleep for any lock. It is nearly always 0. */
extern RQ_HIDDEN atomic_uint rq_lock_sleepers;

/* For assertions only: add @change to the count of locks that the calling thread holds, and return
 * it. Inline code would go on using one thread's count after its fiber had moved to another. */
int rq_count_locks(int change);
#define rq_locks_held rq_count_locks(0)

/* Wait for a lock, and try to take it @tries times in a row after each pause. */
void rq_lock_contended(struct rq_lock *lock, int tries);
void rq_lock_wake(const struct rq_lock *lock);

/* One step of polling for what another thread will soon do. Start *@round at 0. */
void rq_back_off(unsigned *round);

static inline bool rq_try_lock(struct rq_lock *lock)
{
    /* Pairs with rq_unlock(). */
    bool taken = atomic_compare_exchange_strong(&lock->held, &(unsigned){0}, rq_lock_tag());
    if (RQ_ASSERTS)
        rq_count_locks(taken);
    return taken;
}

static inline void rq_lock(struct rq_lock *lock)
{
    if (rq_unlikely(!rq_try_lock(lock)))
        rq_lock_contended(lock, 1);
}

/* These two follow the caller's own change of a word that the lock is part of. */
static inline void rq_lock_taken(void)
{
    if (RQ_ASSERTS)
        rq_count_locks(1);
}

static inline void rq_lock_released(const struct rq_lock *lock)
{
    if (RQ_ASSERTS)
        rq_count_locks(-1);
    atomic_signal_fence(memory_order_seq_cst); /* write, then read; pairs with sleep_for() */
    if (rq_unlikely(rq_load_relaxed(&rq_lock_sleepers)))
        rq_lock_wake(lock);
}

static inline void rq_unlock(struct rq_lock *lock)
{
    rq_assert(rq_load_relaxed(&lock->held));
    rq_store_release(&lock->held, 0);
    rq_lock_released(lock);
}

/* Makes the rq_lock() just before it a full fence, which on x86 it already is. */
static inline void rq_fence_after_lock(void)
{
#ifndef __x86_64__
    rq_fence();
#endif
}

#endif
