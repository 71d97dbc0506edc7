/* watchdog.c - the limits, and the reports on tasks that pass them.
 *
 * A task does not read the clock. Its time counts from when the supervisor first saw it running,
 * which is after its start, so no report is early. */
#include "sched/watchdog.h"

#include "base/clock.h"
#include "base/env.h"
#include "base/text.h"
#include "sched/reporter.h"
#include "sched/supervisor.h"
#include "sched/worker.h"

#include <inttypes.h>
#include <ringq/log.h>
#include <stdio.h>

#define DEFAULT_LIMIT_NS RQ_SEC(30)
#define SHORTEST_REPEAT_NS RQ_SEC(1)

struct report {
    struct rq_notice notice;
    rq_overrun overrun;
    struct rq_description about;
    bool to_process;
    char queue_name[RQ_NAME_MAX + 1], task_name[RQ_NAME_MAX + 1];
    char thread_name[RQ_THREAD_NAME_SIZE];
};

static _Atomic uint64_t chosen_limit_ns; /* 0 leaves it to the default */
static _Atomic uint64_t default_limit_ns = DEFAULT_LIMIT_NS;

/* The lock is held during each call, so that a callback that was replaced is not still running. */
static pthread_mutex_t callback_lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static rq_overrun_fn process_callback;
static void *process_context;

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

void rq_watchdog_set_callback(rq_overrun_fn callback, void *context)
{
    pthread_mutex_lock(&callback_lock);
    process_callback = callback;
    process_context = context;
    pthread_mutex_unlock(&callback_lock);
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
    callback_lock = (pthread_mutex_t)PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
}

static void deliver(struct rq_notice *notice)
{
    struct report *report = rq_container_of(notice, struct report, notice);
    rq_overrun copy = report->overrun, *overrun = &copy;
    char queue[(RQ_NAME_MAX + 1) * RQ_ESCAPE_GROWTH + 1], task[sizeof queue];
    char message[2 * sizeof queue + 256];
    rq_escape(queue, sizeof queue, report->queue_name, "\"\\");
    rq_escape(task, sizeof task, report->task_name, "\"\\");
    (void)snprintf(message, sizeof message,
                   "task \"%s\" (id %" PRIu64 ") of queue \"%s\" (id %" PRIu64 ") has been running "
                   "for %.1f ms on thread %s (tid %d, class %s); its limit is %.1f ms",
                   task, overrun->task_id, queue, overrun->queue_id,
                   (double)overrun->elapsed_ns / 1e6, report->thread_name, overrun->thread_id,
                   rq_qos_name(overrun->qos), (double)overrun->limit_ns / 1e6);
    overrun->message = message;

    if (report->to_process) {
        rq_log("watchdog: %s", message);
        pthread_mutex_lock(&callback_lock);
        if (process_callback)
            process_callback(overrun, process_context);
        pthread_mutex_unlock(&callback_lock);
    }
    if (report->about.callback) {
        report->about.callback(overrun, report->about.context);
        report->about.release(report->about.owner);
    }
}

enum audience {
    OWN_CALLBACK = 1,
    PROCESS = 2
};

static void fill(struct report *report, struct rq_worker *worker, uint64_t limit, int audience)
{
    struct rq_subject *subject = rq_acquire(&worker->subject);
    struct rq_description *about = &report->about;
    *about = (struct rq_description){0};
    subject->describe(subject, audience & OWN_CALLBACK, about);
    (void)snprintf(report->queue_name, sizeof report->queue_name, "%s", about->queue_name);
    (void)snprintf(report->task_name, sizeof report->task_name, "%s", about->task_name);
    rq_worker_name(worker, report->thread_name);
    report->to_process = (audience & PROCESS) || !about->callback;
    report->notice.deliver = deliver;
    report->overrun = (rq_overrun){.queue_name = report->queue_name,
                                   .task_name = report->task_name,
                                   .thread_name = report->thread_name,
                                   .queue_id = about->queue_id,
                                   .task_id = about->task_id,
                                   .elapsed_ns = rq_now() - worker->seen.since,
                                   .limit_ns = limit,
                                   .thread_id = rq_peek(&worker->tid),
                                   .qos = worker->qos};
}

/* Return: false if the report must be tried again. */
static bool send_report(struct rq_worker *worker, uint64_t limit, int audience)
{
    /* Write .inspected, then read .progress; pairs with rq_task_forget(). */
    atomic_store(&worker->inspected, true);
    bool running = atomic_load(&worker->progress) == worker->seen.progress;
    struct report *report = running ? rq_notice_new(sizeof *report) : NULL;
    if (report)
        fill(report, worker, limit, audience);
    atomic_store(&worker->inspected, false);
    if (report)
        rq_notice_send(&report->notice);
    return report || !running;
}

/* Return: when the next report on this worker's task is due. */
static uint64_t check_worker(struct rq_worker *worker, uint64_t now)
{
    struct rq_sighting *seen = &worker->seen;
    uint64_t own = rq_acquire(&worker->limit_ns); /* if it is a later task's, none is sent */
    uint64_t process = rq_max(rq_watchdog_limit(), own);
    uint64_t repeat = rq_max(rq_watchdog_limit(), SHORTEST_REPEAT_NS);
    uint64_t own_at = own && !seen->own_limit_reported ? rq_time_add(seen->since, own) : RQ_FOREVER;
    uint64_t process_at = rq_watchdog_limit() == RQ_FOREVER ? RQ_FOREVER
                          : seen->reported_at               ? rq_time_add(seen->reported_at, repeat)
                                                            : rq_time_add(seen->since, process);
    if (now < rq_min(own_at, process_at))
        return rq_min(own_at, process_at);

    int audience = now >= process_at ? PROCESS : 0;
    if (!seen->own_limit_reported)
        audience |= OWN_CALLBACK;
    if (!send_report(worker, now >= own_at ? own : process, audience))
        return RQ_FOREVER; /* the next tick tries again */
    seen->own_limit_reported = true;
    if (audience & PROCESS)
        seen->reported_at = now;
    return now;
}

uint64_t rq_watchdog_check(struct rq_class *cls)
{
    uint64_t next = RQ_FOREVER, now = rq_now();
    rq_each_worker (worker, cls) {
        if (worker->seen.progress % 2 && rq_peek(&worker->progress) == worker->seen.progress) {
            uint64_t due = check_worker(worker, now);
            next = rq_min(next, due);
        }
    }
    return next;
}
