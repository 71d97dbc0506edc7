/* ticker.c - wakes the supervisor, and reads the watch clock. */
#include "sched/core/ticker.h"

#include "uring/sleeper.h"

struct rq_ticker rq_ticker;

static struct rq_sleeper sleeper;

struct rq_sleeper *rq_supervisor_sleeper(void)
{
    return &sleeper;
}

void rq_supervisor_alert(void)
{
    atomic_store(&rq_ticker.alerted, true); /* pairs with plan_and_sleep() */
    rq_sleeper_wake(&sleeper);
}

/* Read the ceiling first; pairs with read_watch_clock(), which writes it last. */
uint64_t rq_watch_clock(void)
{
    uint64_t ceiling = atomic_load(&rq_ticker.ceiling),
             excused = atomic_load(&rq_ticker.excused_ns);
    uint64_t now = rq_now() - excused;
    return rq_min(now, ceiling);
}
