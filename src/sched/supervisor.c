/* supervisor.c - when the supervisor looks, and when it sleeps.
 *
 * It ticks while anything runs, so that tasks need not read the clock. When nothing has run for a
 * while it goes dormant, with no timer armed unless there is memory to give back. */
#include "sched/supervisor.h"

#include "base/clock.h"
#include "base/error.h"
#include "base/log.h"
#include "base/pool.h"
#include "base/slab.h"
#include "os/thread.h"
#include "sched/alarm.h"
#include "sched/fiber_pool.h"
#include "sched/poller.h"
#include "sched/priority.h"
#include "sched/reporter.h"
#include "sched/roll_call.h"
#include "sched/round.h"
#include "sched/staffing.h"
#include "sched/start_watch.h"
#include "sched/watchdog.h"
#include "sched/worker.h"

#include <semaphore.h>
#include <sys/prctl.h>
#include <unistd.h>

#define SPELL_NS RQ_MS(100) /* how long a request for a pace holds */
/* Rousing it costs a system call, so a trickle of tasks should not let it go dormant. */
#define DORMANT_AFTER_NS RQ_TUNED(RQ_MS(15), RQ_US(100))

struct schedule {
    uint64_t sampled_at; /* the latest tick */
    uint64_t active_at;  /* when something was last seen to be going on */
    uint64_t fine_until, brisk_until;
    uint64_t sweep_at; /* 0 if none is planned */
    bool releasing;    /* slabs are being given back, a few each tick */
    bool pressed;      /* a class is short of workers, and each tick may add some */
};

void rq_supervisor_alert(void)
{
    atomic_store(&rq_runtime.alerted, true); /* pairs with doze() */
    rq_sleeper_wake(&rq_runtime.supervisor.sleeper);
}

/* While a pace counts as heard nobody asks for it, so that ends with time in hand. */
static bool is_wanted(enum rq_pace pace, uint64_t *until, uint64_t now)
{
    if (atomic_fetch_and(&rq_runtime.pace_wanted, ~pace) & pace) {
        *until = now + SPELL_NS;
        atomic_fetch_or(&rq_runtime.pace_heard, pace);
    } else if (now + SPELL_NS / 2 >= *until && (rq_load_relaxed(&rq_runtime.pace_heard) & pace)) {
        atomic_fetch_and(&rq_runtime.pace_heard, ~pace);
        *until = rq_max(*until, now + SPELL_NS / 2);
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

/* Return: when it next has something to do. */
static uint64_t tend_memory(struct schedule *plan, uint64_t now)
{
    if (plan->sweep_at && now >= plan->sweep_at) {
        rq_pool_sweep();
        plan->sweep_at = 0;
        plan->releasing = true;
    }
    if (!plan->sweep_at && rq_pool_needs_sweep())
        plan->sweep_at = now + RQ_SWEEP_AFTER_NS;
    if (plan->releasing && (plan->releasing = rq_slab_release_some()))
        return now + RQ_FINE_TICK_NS;
    return plan->sweep_at ? plan->sweep_at : RQ_FOREVER;
}

/* Return: when it next has something to do, ticks aside. */
static uint64_t look(struct schedule *plan)
{
    if (atomic_exchange(&rq_runtime.alerted, false))
        plan->active_at = rq_now();

    /* Alerts can come thick and fast, but a sample of CPU time needs a span to mean anything. */
    uint64_t now = rq_now(), next = RQ_FOREVER;
    uint64_t span = now - plan->sampled_at >= RQ_FINE_TICK_NS / 2 ? now - plan->sampled_at : 0;
    if (span) {
        plan->sampled_at = now;
        plan->pressed = false;
        rq_add_relaxed(&rq_runtime.tick, 1);
    }
    rq_each_class (cls) {
        if (span)
            rq_round_tend(cls);
        struct rq_staffing staffing = rq_staff(cls, now, span);
        plan->pressed |= staffing.pressed;
        bool unwatched = span ? rq_poller_tend(cls, now) : rq_poller_is_unwatched(cls);
        if (staffing.backlog || unwatched)
            plan->brisk_until = rq_max(plan->brisk_until, now + 2 * RQ_BRISK_TICK_NS);
        if (staffing.active || unwatched)
            plan->active_at = now;
        uint64_t overrun = rq_watchdog_check(cls);
        uint64_t stacks = rq_fiber_pool_tend(cls, now);
        next = rq_min(next, rq_min(overrun, stacks));
    }
    uint64_t late_start = rq_watchdog_check_starts();
    next = rq_min(next, late_start);
    rq_roll_calls_answer();
    if (!rq_reporter_attend())
        plan->active_at = now;
    uint64_t upkeep = tend_memory(plan, now);
    return rq_min(next, upkeep);
}

/* Return: the earliest time at which a timer would be overdue. */
static uint64_t timer_backstop(uint64_t now, bool dormant)
{
    uint64_t next = RQ_FOREVER;
    rq_each_class (cls) {
        uint64_t deadline = atomic_load(&cls->next_deadline);
        /* A keeper that wakes will run tasks, so while there are any, trust none. */
        if (dormant ? !rq_alarms_are_kept(cls, deadline) : deadline != RQ_FOREVER)
            next = rq_min(next, rq_time_add(rq_max(deadline, now), RQ_ALARM_GRACE_NS));
    }
    return next;
}

/* A worker that has come and gone since the last sample may have left a suspended task to watch. */
static bool has_anyone_stirred(void)
{
    rq_each_class (cls) {
        if (atomic_load(&cls->awake))
            return true;
        rq_each_worker (worker, cls)
            if (rq_load_relaxed(&worker->turns) != worker->seen.turns ||
                rq_load_relaxed(&worker->watch.progress) != worker->seen.progress)
                return true;
    }
    return false;
}

static void doze(struct schedule *plan, uint64_t next)
{
    struct rq_sleeper *sleeper = &rq_runtime.supervisor.sleeper;
    uint64_t now = rq_now(), tick = tick_length(plan, now);
    /* By the latest sample, not the clock: the supervisor may have been preempted since. */
    bool dormant = plan->sampled_at > plan->active_at + DORMANT_AFTER_NS;
    if (!dormant)
        next = rq_min(next, plan->sampled_at + tick);

    /* Write the plan, then read what would change it. Pairs with rq_supervisor_alert(),
     * rq_supervisor_rouse() and rq_alarms_cover(), which do the reverse. */
    rq_sleeper_announce(sleeper);
    atomic_store(&rq_runtime.dormant, dormant);
    atomic_store(&rq_runtime.wakes_at, next);
    uint64_t backstop = timer_backstop(now, dormant);
    if (backstop < next)
        atomic_store(&rq_runtime.wakes_at, next = backstop);
    if (dormant && (has_anyone_stirred() || rq_start_watches_have_news()))
        plan->active_at = now;
    else if (!atomic_load(&rq_runtime.alerted))
        rq_sleeper_sleep(sleeper, next, NULL);
    rq_sleeper_rise(sleeper);
    if (dormant)
        atomic_store(&rq_runtime.dormant, false);
}

static void *supervise(void *started)
{
    struct rq_service *self = &rq_runtime.supervisor;
    prctl(PR_SET_NAME, "rq-supervisor");
    rq_log_avoid_sink(rq_report_text);
    rq_runtime.uring_refusal = rq_sleeper_open(&self->sleeper, rq_runtime.use_uring);
    atomic_store(&self->is_open, true);
    rq_runtime.use_uring = rq_sleeper_has_ring(&self->sleeper);
    rq_priority_start();
    rq_each_class (cls)
        rq_staffing_start(cls);
    sem_post(started);

    struct schedule plan = {0};
    for (uint64_t next = look(&plan); !atomic_load(&rq_runtime.stopping); next = look(&plan))
        doze(&plan, next);

    rq_each_class (cls)
        rq_staffing_stop(cls);
    rq_reporter_stop();
    atomic_store(&self->is_open, false);
    rq_sleeper_close(&self->sleeper);
    return NULL;
}

int rq_supervisor_start(void)
{
    sem_t started;
    sem_init(&started, 0, 0);
    int err = rq_thread_start(&rq_runtime.supervisor.thread, 0, supervise, &started);
    if (!err)
        (void)TEMP_FAILURE_RETRY(sem_wait(&started));
    sem_destroy(&started);
    if (err)
        return rq_failf(-err, "cannot start the supervisor thread: %s", rq_errno_text(-err));
    rq_pool_set_alarm(rq_supervisor_alert);
    return 0;
}

void rq_supervisor_stop(void)
{
    atomic_store(&rq_runtime.stopping, true);
    rq_supervisor_alert();
    pthread_join(rq_runtime.supervisor.thread, NULL);
    atomic_store(&rq_runtime.stopping, false);
}
