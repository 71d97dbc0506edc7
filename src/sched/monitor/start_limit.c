/* start_limit.c - decides the race between a task's start and its limit on waiting. */
#include "sched/monitor/start_limit.h"

#include "sched/monitor/reporter.h"

#include <ringq/memory.h>

/*  WAITING --supervisor--> PINNED --supervisor--> LATE
 *     +---------------the task's side--------------+--> OVER
 * Each arrow is an atomic operation on .state, and pairs with the next. */
enum {
    WAITING,
    PINNED,
    LATE,
    OVER
};

enum {
    REPORTS_PER_CALL = 256
};

void rq_start_limit_begin(struct rq_start_limit *limit, uint64_t delay_ns)
{
    limit->due = rq_time_add(rq_watch_clock(), delay_ns);
    rq_store_relaxed(&limit->references, 2); /* the task's and the alarm's */
    rq_alarm_advance(&rq_ticker.start_limits, &limit->alarm,
                     rq_time_add(limit->due, limit->limit_ns), true);
}

void rq_start_limit_announce(uint64_t limit_ns)
{
    rq_supervisor_rouse();
    rq_supervisor_ask(rq_pace_for_limit(limit_ns));
}

static void release(struct rq_start_limit *limit)
{
    if (atomic_fetch_sub(&limit->references, 1) == 1) /* pairs with itself */
        rq_free(limit);
}

void rq_start_limit_end(struct rq_start_limit *limit)
{
    unsigned state = atomic_load(&limit->state);
    for (unsigned round = 0;
         state == PINNED || !atomic_compare_exchange_strong(&limit->state, &state, OVER);
         state = atomic_load(&limit->state))
        rq_back_off(&round);
    if (state == LATE)
        atomic_fetch_sub(&rq_overdue_tasks, 1);
    else if (rq_alarm_advance(&rq_ticker.start_limits, &limit->alarm, 0, false))
        rq_supervisor_rouse(); /* to free it */
    release(limit);
}

/* Return: false if it must be tried again. */
static bool report_late(struct rq_start_limit *limit)
{
    struct rq_report *report = rq_report_new(limit->is_owed);
    if (!report)
        return false;
    if (!atomic_compare_exchange_strong(&limit->state, &(unsigned){WAITING}, PINNED)) {
        rq_free(report);
        return true;
    }
    struct rq_task_snapshot *snapshot = &report->snapshot;
    limit->describe(limit, &snapshot->about);
    rq_task_snapshot_begin(snapshot);
    snapshot->overrun.doing = RQ_DOING_WAITING;
    snapshot->overrun.qos = limit->qos;
    snapshot->overrun.limit_ns = limit->limit_ns;
    snapshot->overrun.elapsed_ns = rq_watch_clock() - limit->due;
    report->to_process = !snapshot->about.callback;
    atomic_fetch_add(&rq_overdue_tasks, 1);
    atomic_store(&limit->state, LATE);
    rq_report_send(report);
    return true;
}

uint64_t rq_start_limits_check(uint64_t now)
{
    struct rq_alarms *alarms = &rq_ticker.start_limits;
    bool stuck = false;
    struct rq_item *item;
    for (int reports = 0;
         reports < REPORTS_PER_CALL && !stuck && (item = rq_alarms_fire(alarms, now, 1).first);) {
        struct rq_start_limit *limit =
            rq_container_of(item, struct rq_start_limit, alarm.runnable.item);
        bool is_late = atomic_load(&limit->state) == WAITING;
        reports += is_late;
        if ((stuck = is_late && !report_late(limit)))
            rq_alarm_advance(alarms, &limit->alarm, now, true);
        else
            release(limit);
    }
    /* A report that could not be made counts as one overdue task. */
    if (stuck != rq_ticker.late_report_is_put_off)
        atomic_fetch_add(&rq_overdue_tasks, stuck ? 1 : UINT64_MAX);
    rq_ticker.late_report_is_put_off = stuck;
    return stuck ? now + RQ_BRISK_TICK_NS : atomic_load(&alarms->next);
}
