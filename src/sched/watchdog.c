/* watchdog.c - the limits, and which tasks have passed them.
 *
 * A task does not read the clock. Its time counts from when the supervisor first saw it running,
 * which is after its start, so no report is early. */
#include "sched/watchdog.h"

#include "base/clock.h"
#include "base/env.h"
#include "base/log.h"
#include "sched/backtrace.h"
#include "sched/report.h"
#include "sched/roll_call.h"
#include "sched/start_watch.h"

#define DEFAULT_LIMIT_NS RQ_SEC(30)
#define SHORTEST_REPEAT_NS RQ_SEC(1)

/* A supervisor that is this late takes it that the whole process has stood still. */
#define STANDSTILL_NS RQ_MS(10)

static _Atomic uint64_t chosen_limit_ns; /* 0 leaves it to the default */
static _Atomic uint64_t default_limit_ns = DEFAULT_LIMIT_NS;

/* The supervisor's. */
static uint64_t looked_at;
static bool has_just_excused;

void rq_watchdog_set_limit(uint64_t limit_ns)
{
    atomic_store(&chosen_limit_ns, limit_ns);
    rq_supervisor_alert();
}

uint64_t rq_watchdog_limit(void)
{
    uint64_t limit = atomic_load(&chosen_limit_ns);
    return limit ? limit : atomic_load(&default_limit_ns);
}

int rq_watchdog_read_environment(void)
{
    uint64_t limit = DEFAULT_LIMIT_NS;
    int err = rq_env_limit("RINGQ_WATCHDOG", &limit);
    atomic_store(&default_limit_ns, limit);
    return err;
}

void rq_watchdog_forget(void)
{
    rq_log_forget();
    rq_reports_forget();
    rq_roll_calls_forget();
    rq_start_watches_forget();
}

static void postpone(_Atomic uint64_t *time, uint64_t by, uint64_t now)
{
    uint64_t old = atomic_load(time);
    if (old > now - by)
        by = old < now ? now - old : 0;
    atomic_compare_exchange_strong(time, &old, old + by); /* the task may have renewed it */
}

static void excuse(struct rq_watch *watch, uint64_t ns, uint64_t now)
{
    uint64_t progress = atomic_load(&watch->progress);
    if (progress % 2 && rq_watch_pin(watch, progress)) {
        postpone(&watch->since, ns, now);
        postpone(&watch->renewed_at, ns, now);
        rq_watch_unpin(watch);
    }
}

/* Return: the time, after taking any standstill (SIGSTOP, a debugger, a frozen cgroup) off every
 * task's account. That may have begun before the supervisor meant to wake, so as much again is
 * excused; but not twice running, or a supervisor that is always late would never report. */
static uint64_t fair_now(void)
{
    uint64_t now = rq_now(), planned = rq_max(atomic_load(&rq_runtime.wakes_at), looked_at);
    uint64_t late = looked_at && now > planned ? now - planned : 0;
    if (late > STANDSTILL_NS) {
        uint64_t ns = has_just_excused ? late : rq_min(2 * late, now - looked_at);
        rq_each_class (cls)
            rq_each_worker (worker, cls)
                excuse(&worker->watch, ns, now);
        rq_each_class (cls)
            rq_each_fiber (fiber, &cls->fibers)
                excuse(&fiber->watch, ns, now);
        rq_start_watches_excuse(ns);
    }
    if (planned > looked_at && now >= planned) /* the first call after a full sleep */
        has_just_excused = late > STANDSTILL_NS;
    looked_at = now;
    return now;
}

/* When the reports on one task are due. If they are read as it ends, they are never acted on. */
struct dues {
    uint64_t own_limit, process_limit;
    uint64_t own_at, process_at;
};

static struct dues dues_of(struct rq_watch *watch, uint64_t progress)
{
    uint64_t own = rq_load_acquire(&watch->limit_ns), renewed_at = atomic_load(&watch->renewed_at);
    uint64_t since = rq_max(rq_load_relaxed(&watch->since), renewed_at);
    uint64_t limit = rq_watchdog_limit();
    struct dues dues = {own, rq_max(limit, own), RQ_FOREVER, RQ_FOREVER};
    if (own && rq_load_relaxed(&watch->own_reported_for) != progress)
        dues.own_at = rq_time_add(since, own);
    dues.process_at = rq_load_relaxed(&watch->process_reported_for) == progress
                          ? rq_time_add(rq_load_relaxed(&watch->process_reported_at),
                                        rq_max(limit, SHORTEST_REPEAT_NS))
                          : rq_time_add(since, dues.process_limit);
    return dues;
}

/* With the watch pinned. Return: false if the report must be tried again. */
static bool send_report(struct rq_watch *watch, uint64_t progress, struct rq_fiber *fiber,
                        struct rq_worker *worker, uint64_t now)
{
    /* Read again now that it is pinned; pairs with rq_current_reset_limit(). */
    struct dues dues = dues_of(watch, progress);
    if (now < rq_min(dues.own_at, dues.process_at))
        return true;
    if (!(atomic_fetch_or(&watch->flags, RQ_WATCH_OVERDUE) & RQ_WATCH_OVERDUE))
        atomic_fetch_add(&rq_overdue_tasks, 1);
    struct rq_report *report = rq_report_new();
    if (!report)
        return false;

    bool is_first = rq_load_relaxed(&watch->own_reported_for) != progress;
    rq_facts_note(&report->facts, watch, fiber, worker, is_first);
    report->facts.overrun.limit_ns = now >= dues.own_at ? dues.own_limit : dues.process_limit;
    report->to_process = now >= dues.process_at || !report->facts.about.callback;
    if (fiber)
        report->stack = rq_backtrace_of_fiber(fiber);
    if (report->to_process)
        atomic_fetch_or(&watch->flags, RQ_WATCH_LOGGED);
    struct rq_report *end =
        is_first && !atomic_load(&watch->end_report) ? rq_report_for_end(report) : NULL;
    rq_store_relaxed(&watch->own_reported_for, progress);
    if (now >= dues.process_at) {
        rq_store_relaxed(&watch->process_reported_for, progress);
        rq_store_relaxed(&watch->process_reported_at, now);
    }
    rq_notice_send(&report->notice);
    if (end)
        atomic_store(&watch->end_report, end); /* pairs with close_case() */
    return true;
}

/* @watch is @fiber's, or else @worker's. Return: when to look at its task again. */
static uint64_t check(struct rq_watch *watch, struct rq_fiber *fiber, struct rq_worker *worker,
                      uint64_t now)
{
    uint64_t progress = atomic_load(&watch->progress);
    if (progress % 2 == 0 || rq_load_relaxed(&watch->sighted_for) != progress)
        return RQ_FOREVER;
    struct dues dues = dues_of(watch, progress);
    uint64_t due = rq_min(dues.own_at, dues.process_at);
    if (now < due && (fiber || due != dues.own_at || due == RQ_FOREVER))
        return due;
    if (now < due) /* a standstill within a sleep goes unseen, so keep sleeps short */
        return rq_min(due, now + rq_max(dues.own_limit / RQ_TICKS_PER_LIMIT, RQ_FINE_TICK_NS));
    if (!rq_watch_pin(watch, progress))
        return now;
    bool sent = send_report(watch, progress, fiber, worker, now);
    rq_watch_unpin(watch);
    return sent ? now : now + RQ_SLOW_TICK_NS;
}

/* Return: whether *@time was later. */
static bool lower(_Atomic uint64_t *time, uint64_t to)
{
    return to < rq_atomic_lower(time, to);
}

/* The fiber writes its watch, its group's due and its class's, in that order. The supervisor
 * resets and reads them in the opposite order, so it sees the watch or the due survives. */
void rq_watchdog_note_fiber(struct rq_fiber *fiber)
{
    struct dues dues = dues_of(&fiber->watch, rq_load_relaxed(&fiber->watch.progress));
    uint64_t due = rq_min(dues.own_at, dues.process_at);
    lower(&fiber->group->due, due);
    if (lower(&fiber->group->pool->due, due) && due < atomic_load(&rq_runtime.wakes_at))
        rq_supervisor_alert();
}

static void check_group(struct rq_stack_group *group, uint64_t now)
{
    uint64_t next = RQ_FOREVER;
    atomic_store(&group->due, RQ_FOREVER);
    for (uint32_t bits = atomic_load(&group->warm); bits; bits &= bits - 1) {
        struct rq_fiber *fiber = rq_fiber_at(group, (unsigned)__builtin_ctz(bits));
        uint64_t due = check(&fiber->watch, fiber, NULL, now);
        next = rq_min(next, due);
    }
    lower(&group->due, next);
}

static uint64_t check_fibers(struct rq_class *cls, uint64_t now)
{
    struct rq_fiber_pool *pool = &cls->fibers;
    bool limit_changed = pool->limit_scanned_for != rq_watchdog_limit();
    if (limit_changed || now >= atomic_load(&pool->due)) {
        pool->limit_scanned_for = rq_watchdog_limit();
        atomic_store(&pool->due, RQ_FOREVER);
        rq_each_stack_group (group, pool) {
            if (limit_changed || now >= atomic_load(&group->due))
                check_group(group, now);
            lower(&pool->due, atomic_load(&group->due));
        }
    }
    /* A due outlives its task, and must not wake an idle runtime. The counts are exact then. */
    bool any = atomic_load(&cls->awake) || rq_suspended_tasks();
    return any ? atomic_load(&pool->due) : RQ_FOREVER;
}

uint64_t rq_watchdog_check(struct rq_class *cls)
{
    uint64_t now = fair_now(), next = check_fibers(cls, now);
    rq_each_worker (worker, cls) {
        uint64_t due = check(&worker->watch, NULL, worker, now);
        next = rq_min(next, due);
    }
    return next;
}

uint64_t rq_watchdog_check_starts(void)
{
    return rq_start_watches_check(fair_now());
}
