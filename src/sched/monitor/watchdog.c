/* watchdog.c - works out when each task's reports are due, and makes them.
 *
 * A task that the supervisor has seen on a worker, or that has waited, has its strand's alarm
 * armed. So the supervisor's work does not grow with the number of suspended tasks. */
#include "sched/monitor/watchdog.h"

#include "sched/core/config.h"
#include "sched/monitor/deadlock.h"
#include "sched/monitor/reporter.h"

#define SHORTEST_REPEAT_NS RQ_SEC(1)

enum {
    CHECKS_PER_CALL = 512 /* a few milliseconds, if they all end in reports */
};

void rq_watchdog_set_limit(uint64_t limit_ns)
{
    atomic_store(&rq_settings.watchdog_ns, limit_ns);
    rq_supervisor_alert();
}

/* When the reports on one task are due. If they are read as it ends, they are never acted on. */
struct dues {
    uint64_t own_limit, process_limit;
    uint64_t own_at, process_at;
    bool is_first;
};

static struct dues dues_of(struct rq_watch *watch)
{
    uint64_t own = rq_load_acquire(&watch->limit_ns), limit = rq_watchdog_limit();
    uint64_t reset_at = atomic_load(&watch->reset_at), input_at = atomic_load(&watch->input_at);
    uint64_t own_from = rq_max(watch->since, reset_at), process_from = rq_max(own_from, input_at);
    struct dues dues = {own, rq_max(limit, own), RQ_FOREVER, RQ_FOREVER,
                        watch->own_reported_at <= (own ? own_from : process_from)};
    if (own && dues.is_first)
        dues.own_at = rq_time_add(own_from, own);
    dues.process_at =
        watch->process_reported_at > process_from
            ? rq_time_add(watch->process_reported_at, rq_max(limit, SHORTEST_REPEAT_NS))
            : rq_time_add(process_from, dues.process_limit);
    return dues;
}

/* Return: the report that will tell of the end of @first's task, or NULL when out of memory. If it
 * has a callback, it takes over what keeps that callback's owner alive. */
static struct rq_report *report_for_end(struct rq_report *first)
{
    struct rq_report *end = rq_report_new(true);
    if (!end)
        return NULL;
    end->snapshot = first->snapshot;
    end->snapshot.worker = NULL;
    end->snapshot.overrun.waits_on = NULL;
    struct rq_description *about = &end->snapshot.about;
    about->callback = about->end_callback;
    about->context = about->end_context;
    (about->callback ? &first->snapshot.about : about)->release = NULL;
    return end;
}

/* With the watch pinned. Return: false if the report must be tried again. */
static bool send_report(struct rq_watch *watch, uint64_t now)
{
    /* Read again now that it is pinned; pairs with rq_current_reset_limit() and
     * rq_watch_confirm_pause(). */
    struct dues dues = dues_of(watch);
    if (now < rq_min(dues.own_at, dues.process_at))
        return true;
    if (!(atomic_fetch_or(&watch->flags, RQ_WATCH_OVERDUE) & RQ_WATCH_OVERDUE))
        atomic_fetch_add(&rq_overdue_tasks, 1);
    struct rq_report *report = rq_report_new(false);
    if (!report)
        return false;

    rq_task_snapshot_take(&report->snapshot, watch, dues.is_first);
    report->snapshot.overrun.limit_ns = now >= dues.own_at ? dues.own_limit : dues.process_limit;
    report->to_process = now >= dues.process_at || !report->snapshot.about.callback;
    report->stack = rq_copy_suspended_stack(watch->strand);
    if (report->to_process)
        atomic_fetch_or(&watch->flags, RQ_WATCH_LOGGED);
    struct rq_report *end =
        dues.is_first && !atomic_load(&watch->end_report) ? report_for_end(report) : NULL;
    watch->own_reported_at = now;
    if (now >= dues.process_at)
        watch->process_reported_at = now;
    rq_report_send(report);
    if (end)
        atomic_store(&watch->end_report, end); /* pairs with rq_watchdog_end_overrun() */
    return true;
}

void rq_watchdog_end_overrun(struct rq_watch *watch, rq_doing how, bool was_logged)
{
    atomic_fetch_sub(&rq_overdue_tasks, 1);
    struct rq_report *end = atomic_exchange(&watch->end_report, NULL);
    if (!end)
        return;
    rq_overrun *overrun = &end->snapshot.overrun;
    uint64_t cpu_ns = rq_load_relaxed(&watch->cpu_ns);
    end->to_process = was_logged;
    overrun->doing = how;
    overrun->elapsed_ns += rq_now() - end->snapshot.taken_at;
    overrun->cpu_ns = rq_max(overrun->cpu_ns, cpu_ns);
    rq_report_send(end);
}

/* The clock is read between two exchanges, so the time is never that of an earlier restart. */
static void time_restart(struct rq_watch *watch)
{
    if (rq_load_relaxed(&watch->input_at) == RQ_RESTART_UNSEEN &&
        atomic_compare_exchange_strong(&watch->input_at, &(uint64_t){RQ_RESTART_UNSEEN},
                                       RQ_RESTART_BEING_TIMED))
        atomic_compare_exchange_strong(&watch->input_at, &(uint64_t){RQ_RESTART_BEING_TIMED},
                                       rq_watch_clock());
}

/* Report the task on @watch if that is due, and arm the alarm for its next report. */
static void check(struct rq_watch *watch, uint64_t now)
{
    uint64_t suspicion = rq_deadlock_consider(watch, now), progress = atomic_load(&watch->progress);
    if (progress % 2 == 0) {
        if (suspicion != RQ_FOREVER) /* a callback's wait */
            rq_alarm_advance(&rq_ticker.run_limits, &watch->alarm, suspicion, true);
        return;
    }
    rq_watch_note_seen(watch, progress);
    time_restart(watch);
    struct dues dues = dues_of(watch);
    uint64_t due = rq_min(dues.own_at, dues.process_at);
    if (now >= due && rq_watch_pin(watch, progress)) {
        due = send_report(watch, now) ? now + 1 : now + RQ_SLOW_TICK_NS;
        rq_watch_unpin(watch);
    }
    rq_alarm_advance(&rq_ticker.run_limits, &watch->alarm, rq_min(due, suspicion), true);
}

/* Check the tasks of up to @most alarms that are due by @until. */
static void check_alarms(uint64_t until, size_t most, uint64_t now)
{
    struct rq_chain fired = rq_alarms_fire(&rq_ticker.run_limits, until, most);
    for (struct rq_item *item; (item = rq_chain_pop(&fired));)
        check(rq_container_of(item, struct rq_watch, alarm.runnable.item), now);
}

/* Return: whether the earliest alarm stands for a report that is really due then. */
static bool clear_stale_alarms(uint64_t now)
{
    for (int i = 0; i < CHECKS_PER_CALL; i++) {
        uint64_t next = atomic_load(&rq_ticker.run_limits.next);
        if (next != RQ_FOREVER)
            check_alarms(next, 1, now);
        if (atomic_load(&rq_ticker.run_limits.next) <= next)
            return true;
    }
    return false;
}

uint64_t rq_watchdog_check(uint64_t now, bool is_idle)
{
    static uint64_t limit_in_use;
    uint64_t limit = rq_watchdog_limit(), next = RQ_FOREVER;
    if (limit != limit_in_use)
        check_alarms(RQ_FOREVER, SIZE_MAX, now);
    limit_in_use = limit;
    check_alarms(now, CHECKS_PER_CALL, now);

    rq_each_class (qos) {
        rq_each_worker_in_use (worker, qos) {
            struct rq_watch *watch = rq_load_acquire(&worker->strand)->watch;
            check(watch, now);
            /* A stop of the process within one sleep goes unseen, so keep sleeps short. */
            uint64_t own = rq_load_relaxed(&watch->limit_ns);
            if (own && rq_load_relaxed(&watch->progress) % 2 && dues_of(watch).own_at != RQ_FOREVER)
                next = rq_min(next, now + rq_max(own / RQ_TICKS_PER_LIMIT, RQ_FINE_TICK_NS));
        }
    }
    if (is_idle && !clear_stale_alarms(now))
        return now + RQ_FINE_TICK_NS;
    /* Take in the alarms that it has just armed: left in the inbox, they would keep it awake. */
    rq_alarms_fire(&rq_ticker.run_limits, now, 0);
    uint64_t alarm = atomic_load(&rq_ticker.run_limits.next), search = rq_deadlock_search(now);
    return rq_min(rq_min(next, alarm), search);
}
