/* sleep.c - sleeps and yields, for fibers and threads alike. */
#include <ringq/fiber.h>

#include "sched/fiber.h"
#include "sched/park.h"

#include <sched.h>

#define MOST_SLACK_NS (UINT64_C(1) << 20)

enum {
    SLACK_SHARE = 16
};

/* Round up to a grid, on which the sleeps of many fibers end together. */
static uint64_t with_slack(uint64_t deadline, uint64_t duration)
{
    uint64_t slack = rq_min(duration / SLACK_SHARE, MOST_SLACK_NS) | 1;
    return deadline | ((UINT64_C(1) << (63 - __builtin_clzll(slack))) - 1);
}

static void sleep_between(uint64_t now, uint64_t deadline)
{
    struct rq_fiber *fiber = rq_this_fiber();
    if (deadline <= now)
        return;
    rq_label_wait("a sleep to end");
    if (!fiber) {
        rq_park_alone(deadline);
        return;
    }
    rq_fiber_sleep(fiber, with_slack(deadline, deadline - now));
}

void rq_sleep(uint64_t duration_ns)
{
    uint64_t now = rq_now();
    sleep_between(now, rq_time_add(now, duration_ns));
}

void rq_sleep_until(uint64_t deadline_ns)
{
    sleep_between(rq_now(), deadline_ns);
}

void rq_yield(void)
{
    struct rq_fiber *fiber = rq_this_fiber();
    if (fiber)
        rq_fiber_yield(fiber);
    else
        sched_yield();
}
