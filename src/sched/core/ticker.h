/* ticker.h - what other threads share with the supervisor: its tick, its alarms, and how to wake
 * it. The supervisor itself is in src/sched/monitor. */
#ifndef RQ_SCHED_CORE_TICKER_H
#define RQ_SCHED_CORE_TICKER_H

#include "base/tuning.h"
#include "sched/core/alarm.h"

#include <ringq/stats.h>

/* The supervisor ticks slowly unless it has lately been asked for one of these. */
enum rq_pace {
    RQ_PACE_BRISK = 1, /* work may have to wait for a worker that turns out to be stuck */
    RQ_PACE_FINE = 2,
};

/* Unless a comment says otherwise, only the supervisor writes these. */
struct rq_ticker {
    RQ_OWN_LINE atomic_uint tick; /* changes every few milliseconds of work */
    atomic_bool dormant;          /* it has stopped ticking */
    atomic_uint pace_wanted;      /* anyone sets an rq_pace */
    atomic_uint pace_heard;       /* those that nobody need ask for yet */
    _Atomic uint64_t wakes_at;    /* when it next looks */
    _Atomic uint64_t looked_at;   /* and when it last did, which dates a core dump */

    /* Limits are measured on the watch clock, which stands still while the process is stopped. */
    _Atomic uint64_t excused_ns; /* how far that clock is behind */
    _Atomic uint64_t ceiling;    /* if it reads more than this, a stop is yet to be excused */

    RQ_OWN_LINE atomic_bool alerted; /* anyone sets it */
    struct rq_alarms run_limits;     /* of strands' watches, on the watch clock */
    struct rq_alarms start_limits;   /* of waiting tasks, likewise */
    bool late_report_is_put_off;     /* the earliest of those is due, and could not be reported */
};

extern RQ_HIDDEN struct rq_ticker rq_ticker;

/* The supervisor sleeps on this. */
struct rq_sleeper *rq_supervisor_sleeper(void);

/* Have the supervisor look at everything now. */
void rq_supervisor_alert(void);

/* The time on the watch clock. */
uint64_t rq_watch_clock(void);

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
    if (pace && rq_unlikely(!(rq_load_relaxed(&rq_ticker.pace_heard) & pace))) {
        atomic_fetch_or(&rq_ticker.pace_wanted, pace);
        rq_supervisor_alert();
    }
}

/* Work is about to run: see that the supervisor ticks. The caller has first made the work visible,
 * by counting itself awake or by pushing it; that pairs with the supervisor's plan_and_sleep(). */
static inline void rq_supervisor_rouse(void)
{
    if (rq_unlikely(atomic_load(&rq_ticker.dormant)))
        rq_supervisor_alert();
}

#endif
