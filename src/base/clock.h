/* clock.h - arithmetic on nanoseconds. */
#ifndef RQ_BASE_CLOCK_H
#define RQ_BASE_CLOCK_H

#include <ringq/clock.h>
#include <time.h>

static inline uint64_t rq_time_add(uint64_t a, uint64_t b)
{
    return a > RQ_FOREVER - b ? RQ_FOREVER : a + b;
}

/* What is left at @now; 0 once @deadline has passed. */
static inline uint64_t rq_time_until(uint64_t deadline, uint64_t now)
{
    return deadline > now ? deadline - now : 0;
}

static inline uint64_t rq_from_timespec(struct timespec time)
{
    return (uint64_t)time.tv_sec * RQ_SEC(1) + (uint64_t)time.tv_nsec;
}

/* Stops at 146 years, well short of where the kernel's signed nanoseconds overflow. */
static inline struct timespec rq_to_timespec(uint64_t ns)
{
    if (ns > INT64_MAX / 2)
        ns = INT64_MAX / 2;
    return (struct timespec){.tv_sec = (time_t)(ns / RQ_SEC(1)), .tv_nsec = (long)(ns % RQ_SEC(1))};
}

/* Whether it is over a second away, by the coarse clock, which costs a fifth as much to read. */
bool rq_is_far_off(uint64_t deadline);

static inline bool rq_has_passed(uint64_t deadline)
{
    return deadline != RQ_FOREVER && !rq_is_far_off(deadline) && deadline <= rq_now();
}

/* Sleep for about this long; a signal may cut it short. */
void rq_nap(uint64_t ns);

/* Keep the CPU, and touch no shared memory, for this long. */
void rq_busy_wait(uint64_t ns);

#endif
