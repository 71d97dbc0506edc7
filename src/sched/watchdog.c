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

static void fill(struct report *report, struct rq_watch *watch, struct rq_worker *worker,
                 uint64_t limit, int audience)
{
    struct rq_subject *subject = rq_acquire(&watch->subject);
    struct rq_description *about = &report->about;
    *about = (struct rq_description){0};
    subject->hooks->describe(subject, audience & OWN_CALLBACK, about);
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
                                   .elapsed_ns = rq_now() - rq_peek(&watch->since),
                                   .limit_ns = limit,
                                   .thread_id = rq_peek(&worker->tid),
                                   .qos = worker->qos};
}

/* When the reports on one task are due. If they are read as it ends, they are never acted on. */
struct dues {
    uint64_t own_limit, process_limit;
    uint64_t own_at, process_at;
};

static struct dues dues_of(struct rq_watch *watch, uint64_t progress)
{
    uint64_t own = rq_acquire(&watch->limit_ns), since = rq_peek(&watch->since);
    uint64_t limit = rq_watchdog_limit();
    struct dues dues = {own, rq_max(limit, own), RQ_FOREVER, RQ_FOREVER};
    if (own && rq_peek(&watch->own_reported_for) != progress)
        dues.own_at = rq_time_add(since, own);
    dues.process_at =
        rq_peek(&watch->process_reported_for) == progress
            ? rq_time_add(rq_peek(&watch->process_reported_at), rq_max(limit, SHORTEST_REPEAT_NS))
            : rq_time_add(since, dues.process_limit);
    return dues;
}

/* Return: false if the report must be tried again. */
static bool send_report(struct rq_watch *watch, uint64_t progress, struct rq_worker *worker,
                        struct dues dues, uint64_t now)
{
    int audience = (now >= dues.process_at ? PROCESS : 0) |
                   (rq_peek(&watch->own_reported_for) != progress ? OWN_CALLBACK : 0);
    /* Write .inspected, then read .progress; pairs with rq_watch_forget(). */
    atomic_store(&watch->inspected, true);
    bool running = atomic_load(&watch->progress) == progress;
    struct report *report = running ? rq_notice_new(sizeof *report) : NULL;
    if (report) {
        fill(report, watch, worker, now >= dues.own_at ? dues.own_limit : dues.process_limit,
             audience);
        rq_poke(&watch->own_reported_for, progress);
        if (audience & PROCESS) {
            rq_poke(&watch->process_reported_for, progress);
            rq_poke(&watch->process_reported_at, now);
        }
    }
    atomic_store(&watch->inspected, false);
    if (report)
        rq_notice_send(&report->notice);
    return report || !running;
}

/* @watch is @fiber's, or else @worker's. Return: when the next report on its task is due. */
static uint64_t check(struct rq_watch *watch, struct rq_fiber *fiber, struct rq_worker *worker,
                      uint64_t now)
{
    uint64_t progress = atomic_load(&watch->progress);
    if (progress % 2 == 0 || rq_peek(&watch->sighted_for) != progress)
        return RQ_FOREVER;
    struct dues dues = dues_of(watch, progress);
    uint64_t due = rq_min(dues.own_at, dues.process_at);
    if (now < due)
        return due;
    if (fiber)
        worker = rq_acquire(&fiber->worker);
    return send_report(watch, progress, worker, dues, now) ? now : now + RQ_SLOW_TICK_NS;
}

/* Return: whether *@time was later. */
static bool lower(_Atomic uint64_t *time, uint64_t to)
{
    uint64_t old = atomic_load(time);
    while (to < old && !atomic_compare_exchange_weak(time, &old, to)) {
    }
    return to < old;
}

/* The fiber writes its watch, its group's due and its class's, in that order. The supervisor
 * resets and reads them in the opposite order, so it sees the watch or the due survives. */
void rq_watchdog_note_fiber(struct rq_class *cls, struct rq_fiber *fiber)
{
    struct dues dues = dues_of(&fiber->watch, rq_peek(&fiber->watch.progress));
    uint64_t due = rq_min(dues.own_at, dues.process_at);
    lower(&fiber->group->due, due);
    if (lower(&cls->fibers.due, due) && due < atomic_load(&rq_runtime.wakes_at))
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
        rq_each_stack_group(group, pool)
        {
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
    uint64_t now = rq_now(), next = check_fibers(cls, now);
    rq_each_worker (worker, cls) {
        uint64_t due = check(&worker->watch, NULL, worker, now);
        next = rq_min(next, due);
    }
    return next;
}

void rq_watch_await_inspection(struct rq_watch *watch)
{
    for (unsigned round = 0; atomic_load(&watch->inspected);)
        rq_back_off(&round);
}
