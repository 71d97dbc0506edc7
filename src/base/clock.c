/* clock.c - reads the monotonic clock and passes short spans of it. */
#include "base/clock.h"

#include "base/compiler.h"

#include <sys/syscall.h>
#include <unistd.h>

uint64_t rq_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return rq_from_timespec(now);
}

bool rq_is_far_off(uint64_t deadline)
{
    struct timespec lately; /* at most a tick of the kernel's behind, which is 10 ms or less */
    clock_gettime(CLOCK_MONOTONIC_COARSE, &lately);
    return deadline > rq_from_timespec(lately) + RQ_SEC(1);
}

uint64_t rq_after(uint64_t duration_ns)
{
    return rq_time_add(rq_now(), duration_ns);
}

void rq_nap(uint64_t ns)
{
    /* Not libc's wrapper: that is a cancellation point, and callers may hold a lock. */
    struct timespec span = rq_to_timespec(ns);
    syscall(SYS_nanosleep, &span, NULL);
}

void rq_busy_wait(uint64_t ns)
{
    for (uint64_t end = rq_after(ns); rq_now() < end;)
        rq_cpu_relax();
}
