/* reporter.c - delivers reports in order, on a thread that starts with the first. */
#include "sched/monitor/reporter.h"

#include "base/futex.h"
#include "base/log.h"
#include "os/thread.h"
#include "sched/core/hooks.h"
#include "sched/core/lifecycle.h"
#include "sched/core/priority.h"
#include "sched/core/weights.h"

#include <ringq/memory.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>

/* Behind a callback that never returns, overruns would pile up without end. */
enum {
    MOST_PENDING = 8192
};

_Atomic uint64_t rq_overdue_tasks;

static struct {
    struct rq_inbox inbox;
    atomic_uint news;   /* counts changes of the inbox and of .stopping; the thread sleeps on it */
    atomic_int pending; /* senders add; the reporter subtracts after delivery */
    atomic_bool cannot_start; /* the supervisor's latest try failed; it orders nothing */
    bool started;             /* the supervisor's */
    pthread_t thread;
} reporter;

static RQ_THREAD_LOCAL bool is_reporter;

uint64_t rq_watchdog_overdue(void)
{
    return atomic_load(&rq_overdue_tasks);
}

static void deliver_all(void)
{
    struct rq_chain reports = rq_inbox_take(&reporter.inbox);
    for (struct rq_item *item; (item = rq_chain_pop(&reports));) {
        struct rq_report *report = rq_container_of(item, struct rq_report, item);
        if (*report->line)
            rq_log("%s", report->line);
        else
            rq_hooks.deliver_report(report);
        rq_free(report->stack);
        rq_free(report);
        atomic_fetch_sub(&reporter.pending, 1); /* pairs with rq_reporter_is_busy() */
    }
}

/* Callbacks and the log's sink are the program's code, and must not outrank its classes. */
static void leave_supervisors_priority(void)
{
    rq_weights_enter(RQ_GROUP_PROGRAM);
    rq_priority_leave();
}

static void *deliver_until_stopped(void *unused)
{
    prctl(PR_SET_NAME, "rq-reporter");
    is_reporter = true;
    leave_supervisors_priority();
    for (;;) {
        unsigned news = atomic_load(&reporter.news); /* then look; pairs with tell_reporter() */
        if (atomic_load(&rq_runtime.stopping))
            break;
        deliver_all();
        rq_futex_wait(&reporter.news, news, RQ_FOREVER);
    }
    rq_runtime_note_thread_end();
    return unused;
}

static void tell_reporter(void)
{
    atomic_fetch_add(&reporter.news, 1);
    rq_futex_wake(&reporter.news);
}

struct rq_report *rq_report_new(bool owed)
{
    bool has_room = owed || rq_load_relaxed(&reporter.pending) < MOST_PENDING;
    struct rq_report *report = has_room ? rq_alloc(sizeof *report) : NULL;
    return report ? memset(report, 0, sizeof *report) : NULL;
}

void rq_report_send(struct rq_report *report)
{
    atomic_fetch_add(&reporter.pending, 1);
    rq_inbox_add(&reporter.inbox, &report->item);
    tell_reporter();
}

void rq_report_line(const char *format, ...)
{
    struct rq_report *report = rq_report_new(false);
    if (!report)
        return;
    va_list args;
    va_start(args, format);
    (void)vsnprintf(report->line, sizeof report->line, format, args);
    va_end(args);
    rq_report_send(report);
}

bool rq_reporter_attend(void)
{
    if (reporter.started || !rq_inbox_has_items(&reporter.inbox))
        return true;
    reporter.started = rq_thread_start(&reporter.thread, 0, deliver_until_stopped, NULL) == 0;
    rq_store_relaxed(&reporter.cannot_start, !reporter.started);
    return reporter.started;
}

void rq_reporter_stop(void)
{
    tell_reporter();
    if (reporter.started)
        pthread_join(reporter.thread, NULL);
    reporter.started = false;
    rq_store_relaxed(&reporter.cannot_start, false);
    leave_supervisors_priority();
    rq_log_avoid_sink(NULL); /* nothing waits on the supervisor now */
    deliver_all();           /* no queue's callback can be left */
    rq_hooks.end_reports();
}

bool rq_reporter_is_caller(void)
{
    return is_reporter;
}

bool rq_reporter_is_busy(void)
{
    return atomic_load(&reporter.pending) > 0 && !rq_load_relaxed(&reporter.cannot_start);
}

void rq_reporter_forget(void)
{
    memset(&reporter, 0, sizeof reporter);
    is_reporter = false;
    rq_store_relaxed(&rq_overdue_tasks, 0);
}
