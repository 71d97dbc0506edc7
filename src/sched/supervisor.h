/* supervisor.h - the thread that keeps time, starts workers and runs no user code. */
#ifndef RQ_SCHED_SUPERVISOR_H
#define RQ_SCHED_SUPERVISOR_H

#include "sched/state.h"

/* Return: 0, or a negative errno with its cause recorded. */
int rq_supervisor_start(void);

/* End it, and before it every other thread of the runtime. They must all be out of work. */
void rq_supervisor_stop(void);

/* Have it look at everything now. Any thread. */
void rq_supervisor_alert(void);

/* The supervisor ticks slowly unless it has lately been asked for one of these. */
enum rq_pace {
    RQ_PACE_BRISK = 1, /* work may have to wait for a worker that turns out to be stuck */
    RQ_PACE_FINE = 2,
};

/* A task is first seen up to one tick after it starts, which is how late its report can be. */
#define RQ_SLOW_TICK_NS RQ_MS(100)
#define RQ_BRISK_TICK_NS RQ_MS(4)
#define RQ_FINE_TICK_NS RQ_MS(1)
#define RQ_TICKS_PER_LIMIT 25

/* How long after a burst memory goes back to the kernel. */
#define RQ_SWEEP_AFTER_NS RQ_TUNED(RQ_SEC(1), RQ_MS(5))

/* The pace that keeps a watchdog report within 5% of @limit_ns, or 0. */
static inline unsigned rq_pace_for_limit(uint64_t limit_ns)
{
    if (rq_likely(limit_ns - 1 >= RQ_TICKS_PER_LIMIT * RQ_SLOW_TICK_NS)) /* 0 is no limit */
        return 0;
    return limit_ns < RQ_TICKS_PER_LIMIT * RQ_BRISK_TICK_NS ? RQ_PACE_FINE : RQ_PACE_BRISK;
}

/* Only the supervisor marks a request as heard, so nobody counts on an asker who is preempted. */
static inline void rq_supervisor_ask(unsigned pace)
{
    if (pace && rq_unlikely(!(rq_load_relaxed(&rq_runtime.pace_heard) & pace))) {
        atomic_fetch_or(&rq_runtime.pace_wanted, pace);
        rq_supervisor_alert();
    }
}

/* Work is about to run: see that it ticks. The caller has first made the work visible, by
 * counting itself awake or by pushing it; that pairs with the supervisor's doze(). */
static inline void rq_supervisor_rouse(void)
{
    if (rq_unlikely(atomic_load(&rq_runtime.dormant)))
        rq_supervisor_alert();
}

#endif
