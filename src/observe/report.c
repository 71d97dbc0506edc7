/* report.c - completes reports on the reporter's thread, and tells those who should know. */
#include "observe/report.h"

#include "base/usdt.h"
#include "observe/backtrace.h"
#include "observe/format.h"
#include "sched/monitor/reporter.h"
#include "sched/task/trace.h"

#include <inttypes.h>
#include <pthread.h>
#include <ringq/log.h>
#include <string.h>

/* One stall can make thousands of tasks overdue. The log takes a burst, and then a trickle. */
#define LOG_INTERVAL_NS RQ_MS(500)
enum {
    LOG_BURST = 20
};

struct listener {
    rq_overrun_fn callback;
    void *context;
};

/* The lock is held during each call, so that a callback that was replaced is not still running. */
static pthread_mutex_t listener_lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static struct listener for_overruns, for_ends;

/* The reporter's. */
static struct rq_unwinder *unwinder;
static uint64_t log_spent_until, left_out_of_log;

static void set_listener(struct listener *listener, rq_overrun_fn callback, void *context)
{
    pthread_mutex_lock(&listener_lock);
    *listener = (struct listener){callback, context};
    pthread_mutex_unlock(&listener_lock);
}

void rq_watchdog_set_on_overrun(rq_overrun_fn callback, void *context)
{
    set_listener(&for_overruns, callback, context);
}

void rq_watchdog_set_on_overrun_end(rq_overrun_fn callback, void *context)
{
    set_listener(&for_ends, callback, context);
}

static void tell(const struct listener *listener, const rq_overrun *overrun)
{
    pthread_mutex_lock(&listener_lock);
    if (listener->callback)
        listener->callback(overrun, listener->context);
    pthread_mutex_unlock(&listener_lock);
}

static void log_omissions(void)
{
    if (left_out_of_log)
        rq_log("watchdog: %" PRIu64 " reports were left out of the log", left_out_of_log);
    left_out_of_log = 0;
}

static void log_report(const rq_overrun *overrun, const struct rq_cycle_place *cycle)
{
    uint64_t now = rq_now();
    if (log_spent_until > now + (LOG_BURST - 1) * LOG_INTERVAL_NS) {
        if (!left_out_of_log)
            rq_log("watchdog: reports come too fast; some will be left out of the log");
        left_out_of_log++;
        return;
    }
    log_spent_until = rq_max(log_spent_until, now) + LOG_INTERVAL_NS;
    log_omissions();
    if (cycle->count)
        rq_log("watchdog: deadlock: %zu of %zu waits for %s at %p, held up by task id %" PRIu64
               ": %s",
               cycle->index, cycle->count, overrun->waits_on, cycle->object, cycle->holder_id,
               overrun->message);
    else
        rq_log("watchdog: %s", overrun->message);
    for (const char *line = overrun->backtrace, *end; (end = strchr(line, '\n')); line = end + 1)
        rq_log("watchdog:     %.*s", (int)(end - line), line);
}

static void tell_tracers(const struct rq_task_snapshot *snapshot)
{
    const rq_overrun *overrun = &snapshot->overrun;
    RQ_USDT(overrun, overrun->queue_id, overrun->function, overrun->elapsed_ns, overrun->message);
    if (!atomic_load(&rq_tracing))
        return;
    struct rq_traced task = {.queue_name = snapshot->queue_name,
                             .task_name = snapshot->task_name,
                             .queue_id = overrun->queue_id,
                             .function = overrun->function,
                             .cause_tid = overrun->thread_id};
    rq_trace_mark(overrun->doing == RQ_DOING_WAITING ? RQ_EVENT_LATE_START : RQ_EVENT_OVERRUN,
                  &task, snapshot->taken_at);
}

void rq_report_deliver(struct rq_report *report)
{
    struct rq_task_snapshot *snapshot = &report->snapshot;
    rq_overrun *overrun = &snapshot->overrun;
    struct rq_report_text text;
    char backtrace[8192];
    if (!unwinder)
        unwinder = rq_unwinder_new();
    rq_format_snapshot(snapshot, &text, unwinder); /* before a signal changes the system call */
    const struct rq_stack_copy *stack =
        snapshot->worker && !report->stack ? rq_backtrace_of_thread(snapshot) : report->stack;
    if (stack) {
        rq_unwinder_backtrace(unwinder, stack, backtrace, sizeof backtrace);
        overrun->backtrace = backtrace;
    }

    bool is_end = overrun->doing == RQ_DOING_ENDED || overrun->doing == RQ_DOING_RESET;
    if (!is_end)
        tell_tracers(snapshot);
    if (report->to_process || report->cycle.count)
        log_report(overrun, &report->cycle);
    if (is_end)
        tell(&for_ends, overrun);
    else if (report->to_process && overrun->doing != RQ_DOING_WAITING)
        tell(&for_overruns, overrun);
    if (snapshot->about.callback)
        snapshot->about.callback(overrun, snapshot->about.context);
    if (snapshot->about.release)
        snapshot->about.release(snapshot->about.owner);
}

void rq_reports_end(void)
{
    log_omissions();
    rq_unwinder_free(unwinder);
    unwinder = NULL;
}

void rq_reports_forget(void)
{
    static struct rq_unwinder *volatile abandoned; /* it may be halfway through a change */
    listener_lock = (pthread_mutex_t)PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
    abandoned = unwinder ? unwinder : abandoned;
    unwinder = NULL;
    left_out_of_log = 0;
}
