/* inversion.c - names both tasks of a priority inversion that ringq cannot end, and the remedy. */
#include "sched/monitor/inversion.h"

#include "sched/core/loan.h"
#include "sched/core/raise.h"
#include "sched/monitor/reporter.h"

#include <inttypes.h>
#include <stdio.h>

#define REPORT_AFTER_NS RQ_MS(100)
#define LOOK_AGAIN_AFTER_NS RQ_MS(20)
#define REPORT_AGAIN_AFTER_NS RQ_SEC(60)

static uint64_t next_look;

static bool take_snapshot(struct rq_strand *strand, struct rq_task_snapshot *snapshot)
{
    uint64_t progress = atomic_load(&strand->watch->progress);
    if (progress % 2 == 0 || !rq_watch_pin(strand->watch, progress))
        return false;
    rq_watch_note_seen(strand->watch, progress);
    rq_task_snapshot_take(snapshot, strand->watch, false);
    rq_watch_unpin(strand->watch);
    return true;
}

/* The names are cut short, so that two tasks fit a line. */
static void name(const struct rq_task_snapshot *task, char *text, size_t size)
{
    int length = *task->task_name ? snprintf(text, size, "task \"%.24s\"", task->task_name)
                                  : snprintf(text, size, "task %" PRIu64, task->overrun.task_id);
    if (*task->queue_name)
        (void)snprintf(text + length, size - (size_t)length, " of queue \"%.24s\"",
                       task->queue_name);
}

void rq_inversion_check(struct rq_strand *borrower, rq_qos qos, uint64_t now)
{
    struct rq_task_snapshot low, high;
    uint64_t lasted = now - borrower->loan.since;
    if (lasted < REPORT_AFTER_NS || now < next_look || rq_can_raise() ||
        atomic_load(&borrower->loan.awaited))
        return;
    next_look = now + LOOK_AGAIN_AFTER_NS;
    if (!take_snapshot(borrower, &low) || low.overrun.doing != RQ_DOING_STARVED ||
        low.overrun.qos >= qos)
        return;
    next_look = now + REPORT_AGAIN_AFTER_NS;

    char waiter[80] = "a spawned task", holder[80];
    if (borrower->loan.lender && take_snapshot(borrower->loan.lender, &high))
        name(&high, waiter, sizeof waiter);
    name(&low, holder, sizeof holder);
    rq_report_line("priority inversion: %s (%s) has waited %" PRIu64
                   " ms for %s (%s), which gets next to no CPU",
                   waiter, rq_qos_name(qos), lasted / RQ_MS(1), holder,
                   rq_qos_name(low.overrun.qos));
    rq_report_line("priority inversion: this process may not raise a thread; allow that "
                   "(LimitNICE=-15, --ulimit nice=35) or turn on cgroup weights%s",
                   borrower->stack_order ? "" : ", or take shared locks on fibers");
}
