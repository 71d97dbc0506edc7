/* lock.c - how a thread waits for a lock: it spins for 10 us, and then sleeps on a futex.
 *
 * Its pauses double, so under contention each thread gets a long run with the data in its own
 * cache. Sleepers leave their mark in a table, because an unlock may not touch the lock again. */
#include "base/lock.h"

#include "base/clock.h"
#include "base/futex.h"

enum {
    SPIN_ROUNDS = 8,
    NAP_DOUBLINGS = 5,
    MARK_BITS = 10
};

RQ_OWN_LINE atomic_uint rq_lock_sleepers;

static RQ_OWN_LINE atomic_uint marks[1 << MARK_BITS];

RQ_THREAD_LOCAL unsigned rq_this_lock_tag = RQ_UNTAGGED;

static _Atomic(void (*)(unsigned)) sleep_hook;

void rq_lock_set_tag(unsigned tag)
{
    rq_this_lock_tag = tag;
}

RQ_NOINLINE unsigned rq_find_lock_tag(void)
{
    __asm__ volatile(""); /* so that no call of this is taken for an earlier one */
    return rq_this_lock_tag;
}

void rq_lock_set_sleep_hook(void (*hook)(unsigned holder))
{
    rq_store_relaxed(&sleep_hook, hook);
}

static void name_holder(unsigned tag)
{
    void (*hook)(unsigned) = rq_load_relaxed(&sleep_hook);
    if (hook)
        hook(tag);
}

static atomic_uint *mark_of(const struct rq_lock *lock)
{
    return &marks[(uintptr_t)lock * UINT64_C(0x9e3779b97f4a7c15) >> (64 - MARK_BITS)];
}

RQ_NOINLINE int rq_count_locks(int change)
{
    static RQ_THREAD_LOCAL int held;
    return held += change;
}

void rq_back_off(unsigned *round)
{
    if (*round < SPIN_ROUNDS)
        rq_busy_wait(UINT64_C(40) << *round);
    else
        rq_nap(RQ_US(20) << (*round - SPIN_ROUNDS));
    if (*round < SPIN_ROUNDS + NAP_DOUBLINGS)
        ++*round;
}

/* Write the count and the mark, then read the lock; pairs with rq_unlock(). That has no fence, so
 * its store may still be on its way for a few cycles after it has missed the count. The pause
 * outlasts that, and the timeout makes even a missed wake-up harmless. */
static void sleep_for(struct rq_lock *lock)
{
    atomic_fetch_add(&rq_lock_sleepers, 1);
    atomic_store(mark_of(lock), 1);
    rq_busy_wait(300);
    unsigned holder = rq_tag_in(atomic_load(&lock->held));
    if (holder) {
        name_holder(holder);
        rq_futex_wait(mark_of(lock), 1, rq_after(RQ_MS(10)));
    }
    atomic_fetch_sub(&rq_lock_sleepers, 1);
}

void rq_lock_wake(const struct rq_lock *lock)
{
    atomic_uint *mark = mark_of(lock);
    if (rq_load_relaxed(mark) && atomic_exchange(mark, 0))
        rq_futex_wake(mark);
}

void rq_lock_contended(struct rq_lock *lock, int tries)
{
    bool has_slept = false;
    for (unsigned round = 0;;) {
        /* Where another has given up, the holder is waiting for a CPU, perhaps for this one. */
        bool has_sleeper =
            round && rq_load_relaxed(&rq_lock_sleepers) && rq_load_relaxed(mark_of(lock));
        if (round < SPIN_ROUNDS && !has_sleeper) {
            rq_back_off(&round);
        } else {
            sleep_for(lock);
            has_slept = true;
            round = 0;
        }
        for (int i = 0; i < tries; i++, rq_cpu_relax()) {
            if ((i || !rq_load_relaxed(&lock->held)) && rq_try_lock(lock)) {
                if (has_slept)
                    name_holder(0);
                return;
            }
        }
    }
}
