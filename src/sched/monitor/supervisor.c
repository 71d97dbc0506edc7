/* supervisor.c - when the supervisor looks, and when it sleeps.
 *
 * It ticks while anything runs, so that tasks need not read the clock. When nothing has run for a
 * while it goes dormant, with no timer armed unless there is a limit or memory to see to. */
#include "sched/monitor/supervisor.h"

#include "base/alloc.h"
#include "base/log.h"
#include "base/slab.h"
#include "os/thread.h"
#include "sched/core/config.h"
#include "sched/core/cpus.h"
#include "sched/core/deadline.h"
#include "sched/core/fiber_pool.h"
#include "sched/core/lifecycle.h"
#include "sched/core/loan.h"
#include "sched/core/poller.h"
#include "sched/core/priority.h"
#include "sched/monitor/demotion.h"
#include "sched/monitor/inheritance.h"
#include "sched/monitor/plain_thread.h"
#include "sched/monitor/pool_sizing.h"
#include "sched/monitor/reporter.h"
#include "sched/monitor/sample.h"
#include "sched/monitor/start_limit.h"
#include "sched/monitor/task_list.h"
#include "sched/monitor/watchdog.h"
#include "uring/sleeper.h"

#include <semaphore.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#define PACE_HOLDS_NS RQ_MS(100)

struct schedule {
    uint64_t sampled_at; /* the latest tick */
    uint64_t active_at;  /* when something was last seen to be going on */
    uint64_t looked_at;  /* when it last read the watch clock */
    uint64_t fine_until, brisk_until;
    uint64_t sweep_at;      /* 0 if none is planned */
    bool releasing;         /* slabs are being given back, a few each tick */
    bool pressed;           /* a class is short of workers, and each tick may add some */
    uint64_t standstill_ns; /* how late its latest full sleep ended */
};

static pthread_t thread;
static atomic_bool is_running; /* for a forked child */

/* A request for a pace holds for PACE_HOLDS_NS. Nobody repeats it while it is in .pace_heard, so it
 * is taken out of that half-way, which leaves time for a new request before the pace drops. */
static bool is_wanted(enum rq_pace pace, uint64_t *until, uint64_t now)
{
    if (atomic_fetch_and(&rq_ticker.pace_wanted, ~pace) & pace) {
        *until = now + PACE_HOLDS_NS;
        atomic_fetch_or(&rq_ticker.pace_heard, pace);
    } else if (now + PACE_HOLDS_NS / 2 >= *until &&
               (rq_load_relaxed(&rq_ticker.pace_heard) & pace)) {
        atomic_fetch_and(&rq_ticker.pace_heard, ~pace);
        *until = rq_max(*until, now + PACE_HOLDS_NS / 2);
    }
    return now < *until || rq_pace_for_limit(rq_watchdog_limit()) == pace;
}

static uint64_t tick_length(struct schedule *plan, uint64_t now)
{
    bool brisk = is_wanted(RQ_PACE_BRISK, &plan->brisk_until, now);
    if (is_wanted(RQ_PACE_FINE, &plan->fine_until, now) || plan->pressed)
        return RQ_FINE_TICK_NS;
    return brisk ? RQ_BRISK_TICK_NS : RQ_SLOW_TICK_NS;
}

/* It goes by the latest sample, not the clock: the supervisor may have been preempted since. */
static bool is_idle(const struct schedule *plan)
{
    return plan->sampled_at > plan->active_at + RQ_DORMANT_AFTER_NS;
}

/* The supervisor means to look again by @time. If it does not, the process may have been stopped,
 * so the watch clock that other threads read halts soon after that. Limits may have begun while it
 * stood, so it goes on from where it halted. */
static void raise_ceiling(struct schedule *plan, uint64_t time)
{
    uint64_t excused = rq_load_relaxed(&rq_ticker.excused_ns);
    /* After .excused_ns; pairs with rq_watch_clock(). */
    uint64_t halted_at =
        atomic_exchange(&rq_ticker.ceiling, rq_time_add(time - excused, RQ_STANDSTILL_NS));
    uint64_t now = rq_now();
    if (now - excused > halted_at) {
        atomic_store(&rq_ticker.excused_ns, now - halted_at);
        plan->looked_at = now; /* so that it is not excused again */
    }
}

/* Return: the time on the watch clock, after taking off any standstill (SIGSTOP, a debugger, a
 * frozen cgroup). That may have begun before the supervisor meant to wake, so as much again is
 * excused; but not for two alike running, or a supervisor that is always late would never report.
 */
static uint64_t read_watch_clock(struct schedule *plan)
{
    uint64_t now = rq_now(), wakes_at = atomic_load(&rq_ticker.wakes_at);
    uint64_t planned = rq_max(wakes_at, plan->looked_at);
    uint64_t late = plan->looked_at ? rq_time_until(now, planned) : 0;
    if (late > RQ_STANDSTILL_NS)
        atomic_fetch_add(&rq_ticker.excused_ns, late < 2 * plan->standstill_ns
                                                    ? late
                                                    : rq_min(2 * late, now - plan->looked_at));
    if (planned > plan->looked_at && now >= planned) /* the first call after a full sleep */
        plan->standstill_ns = late;
    plan->looked_at = now;
    raise_ceiling(plan, now);
    rq_store_relaxed(&rq_ticker.looked_at, plan->looked_at);
    /* Held up just now, it may have gone on from an earlier ceiling that was above this one. */
    return rq_min(plan->looked_at - rq_load_relaxed(&rq_ticker.excused_ns),
                  rq_load_relaxed(&rq_ticker.ceiling));
}

/* Return: when it next has something to do. */
static uint64_t tend_memory(struct schedule *plan, uint64_t now)
{
    if (plan->sweep_at && now >= plan->sweep_at) {
        rq_alloc_sweep();
        plan->sweep_at = 0;
        plan->releasing = true;
    }
    if (!plan->sweep_at && rq_alloc_needs_sweep())
        plan->sweep_at = now + RQ_KEEP_SPARES_NS;
    if (plan->releasing && (plan->releasing = rq_slab_release_some()))
        return now + RQ_FINE_TICK_NS;
    return plan->sweep_at ? plan->sweep_at : RQ_FOREVER;
}

static void tend_class(struct schedule *plan, rq_qos qos, uint64_t now, uint64_t span)
{
    struct rq_pool_load load = rq_pool_size(qos, now, span);
    plan->pressed |= load.pressed;
    bool unwatched = span ? rq_poller_tend(qos) : rq_poller_is_unwatched(qos);
    if (load.backlog || unwatched)
        plan->brisk_until = rq_max(plan->brisk_until, now + 2 * RQ_BRISK_TICK_NS);
    if (load.active || unwatched)
        plan->active_at = now;
}

/* Return: when it next has something to do, ticks aside. */
static uint64_t look(struct schedule *plan)
{
    if (atomic_exchange(&rq_ticker.alerted, false))
        plan->active_at = rq_now();

    /* Alerts can come thick and fast, but a sample of CPU time needs a span to mean anything. */
    uint64_t now = rq_now(), next = tend_memory(plan, now);
    uint64_t span = now - plan->sampled_at >= RQ_FINE_TICK_NS / 2 ? now - plan->sampled_at : 0;
    if (span) {
        plan->sampled_at = now;
        plan->pressed = false;
        rq_add_relaxed(&rq_ticker.tick, 1);
    }
    rq_each_class (qos) {
        tend_class(plan, qos, now, span);
        uint64_t sweep = rq_fiber_pool_sweep(qos, now);
        next = rq_min(next, sweep);
    }
    uint64_t restore = rq_demotions_tend(now);
    next = rq_min(next, restore);

    uint64_t loans = rq_inheritance_tend(rq_now(), is_idle(plan));
    next = rq_min(next, loans);

    uint64_t overrun = rq_watchdog_check(read_watch_clock(plan), is_idle(plan));
    uint64_t late_start = rq_start_limits_check(read_watch_clock(plan));
    uint64_t report =
        rq_time_add(rq_min(overrun, late_start), rq_load_relaxed(&rq_ticker.excused_ns));
    rq_cpus_follow(now);
    rq_task_lists_answer();
    rq_plain_threads_attend();
    if (!rq_reporter_attend())
        plan->active_at = now;
    return rq_min(next, report);
}

/* Return: the earliest time at which a class's alarm would be overdue. */
static uint64_t alarm_backstop(uint64_t now, bool dormant)
{
    uint64_t next = RQ_FOREVER;
    rq_each_class (qos) {
        uint64_t deadline = atomic_load(&rq_class_alarms(qos)->next);
        /* A timer owner that wakes will run tasks, so while there are any, trust none. */
        if (dormant ? !rq_deadline_has_owner(qos) : deadline != RQ_FOREVER)
            next = rq_min(next, rq_time_add(rq_max(deadline, now), RQ_ALARM_GRACE_NS));
    }
    return next;
}

/* Whether anything has happened since the last sample that must keep the supervisor ticking. */
static bool has_new_activity(void)
{
    rq_each_class (qos)
        rq_each_worker_in_use (worker, qos)
            if (atomic_load(&worker->activity) == RQ_AWAKE || !rq_sample_is_current(worker))
                return true;
    return rq_inbox_has_items(&rq_ticker.start_limits.inbox) || rq_ticker.run_limits.inbox.newest;
}

static void plan_and_sleep(struct schedule *plan, uint64_t next)
{
    struct rq_sleeper *sleeper = rq_supervisor_sleeper();
    uint64_t now = rq_now(), tick = tick_length(plan, now);
    bool dormant = is_idle(plan);
    if (!dormant)
        next = rq_min(next, plan->sampled_at + tick);

    /* Write the plan, then read what would change it. Pairs with rq_supervisor_alert(),
     * rq_supervisor_rouse() and rq_deadline_cover(), which do the reverse. */
    rq_sleeper_announce(sleeper);
    atomic_store(&rq_ticker.dormant, dormant);
    atomic_store(&rq_ticker.wakes_at, next = rq_max(next, now));
    uint64_t backstop = alarm_backstop(now, dormant);
    if (backstop < next)
        atomic_store(&rq_ticker.wakes_at, next = backstop);
    raise_ceiling(plan, next);

    if (dormant && has_new_activity())
        plan->active_at = now;
    else if (!atomic_load(&rq_ticker.alerted))
        rq_sleeper_sleep(sleeper, next, NULL);
    rq_sleeper_rise(sleeper);
    if (dormant)
        atomic_store(&rq_ticker.dormant, false);
}

static void *supervise(void *started)
{
    prctl(PR_SET_NAME, "rq-supervisor");
    rq_log_avoid_sink(rq_report_line);
    rq_settings.uring_refusal = rq_sleeper_open(rq_supervisor_sleeper(), rq_settings.use_uring);
    rq_settings.use_uring &= !rq_settings.uring_refusal;
    atomic_store(&is_running, true);
    rq_priority_start();
    rq_cpus_start();
    rq_each_class (qos)
        rq_pool_sizing_start(qos);
    struct schedule plan = {0};
    atomic_store(&rq_ticker.ceiling, RQ_FOREVER); /* sem_post() publishes it */
    sem_post(started);

    for (uint64_t next = look(&plan); !atomic_load(&rq_runtime.stopping); next = look(&plan))
        plan_and_sleep(&plan, next);

    rq_each_class (qos)
        rq_pool_close(qos);
    rq_inheritance_stop();
    rq_start_limits_check(rq_watch_clock()); /* frees what is left of them */
    rq_reporter_stop();
    atomic_store(&is_running, false);
    rq_sleeper_close(rq_supervisor_sleeper());
    rq_store_relaxed(&rq_supervisor_sleeper()->doorbells, 0);
    rq_store_relaxed(&rq_supervisor_sleeper()->timeouts, 0);
    return NULL;
}

int rq_supervisor_start(void)
{
    sem_t started;
    sem_init(&started, 0, 0);
    int err = rq_thread_start(&thread, 0, supervise, &started);
    if (!err)
        (void)TEMP_FAILURE_RETRY(sem_wait(&started));
    sem_destroy(&started);
    if (err)
        return rq_failf(-err, "cannot start the supervisor thread: %s", rq_errno_text(-err));
    rq_alloc_set_sweep_hook(rq_supervisor_alert);
    rq_lock_set_sleep_hook(rq_loan_for_lock);
    return 0;
}

void rq_supervisor_stop(void)
{
    atomic_store(&rq_runtime.stopping, true);
    rq_supervisor_alert();
    pthread_join(thread, NULL);
    atomic_store(&rq_runtime.stopping, false);
}

void rq_supervisor_forget(void)
{
    rq_each_class (qos)
        rq_pool_forget(qos);
    if (atomic_exchange(&is_running, false))
        rq_sleeper_forget(rq_supervisor_sleeper());
    memset(rq_supervisor_sleeper(), 0, sizeof(struct rq_sleeper));
    memset(&rq_ticker, 0, sizeof rq_ticker);
    rq_reporter_forget();
    rq_task_lists_forget();
    rq_plain_threads_forget();
}
