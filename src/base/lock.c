/* lock.c - how a thread waits for a lock. */
#include "base/lock.h"

#include "base/clock.h"

enum {
    SPIN_ROUNDS = 8,
    NAP_DOUBLINGS = 5
};

void rq_back_off(unsigned *round)
{
    if (*round < SPIN_ROUNDS)
        rq_busy_wait(UINT64_C(40) << *round); /* 10 us in all */
    else
        rq_nap(RQ_US(20) << (*round - SPIN_ROUNDS));
    if (*round < SPIN_ROUNDS + NAP_DOUBLINGS)
        ++*round;
}

void rq_lock_contended(struct rq_lock *lock)
{
    unsigned round = 0;
    do {
        rq_back_off(&round);
    } while (rq_load_relaxed(&lock->held) || !rq_try_lock(lock));
}
