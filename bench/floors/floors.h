/* Floors: the least that a row's work takes on this machine. They have no priorities, limits,
 * counts or recovery, and pay only the atomic steps that calls from any thread would need. */
#ifndef BENCH_FLOORS_H
#define BENCH_FLOORS_H

#include "support/support.h"

#include <stdatomic.h>

/* One ring of tasks, and one thread that runs them. */
void ring_start(void);
void ring_post(void (*fn)(void *), void *arg);
void ring_drain(void);

/* A timing wheel with no thread: wheel_run_out() has the caller sleep and run what is armed. */
struct timeout *wheel_arm(uint64_t delay_us, void (*fn)(void *), void *arg);
void wheel_cancel(struct timeout *timeout);
void wheel_run_out(void);

static inline void spin_lock(atomic_flag *lock)
{
    while (atomic_flag_test_and_set_explicit(lock, memory_order_acquire))
        continue;
}

static inline void spin_unlock(atomic_flag *lock)
{
    atomic_flag_clear_explicit(lock, memory_order_release);
}

#endif
