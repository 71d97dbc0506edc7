/* timer.c - a timer is a chain of delayed tasks, its "ticks", each submitted by the one before. */
#include "base/clock.h"
#include "base/options.h"
#include "queue/service.h"
#include "sched/core/lifecycle.h"
#include "sched/task/scope.h"

#include <ringq/memory.h>
#include <ringq/sync.h>
#include <ringq/timer.h>
#include <string.h>

/* Fields: [C] constant   [L] under .lock   [T] the tick's   [A] atomic */
struct rq_timer {
    rq_mutex lock;
    bool stopped;            /* [L] no further call may begin */
    uint64_t busy;           /* [L] whoever is in .fn, or has begun to end the timer; or 0 */
    rq_task *tick;           /* [L] the latest, or NULL */
    uint64_t due;            /* [T] */
    _Atomic uint64_t missed; /* [A] written by the tick */
    atomic_uint references;  /* [A] the handle and the chain */
    rq_wait_group ended;
    rq_queue *queue; /* [C], as are the rest */
    rq_fn fn;
    void *arg;
    rq_timer_opts opts;
    char name[];
};

static void run_tick(void *arg);

void rq_timer_release(rq_timer *timer)
{
    if (timer && atomic_fetch_sub(&timer->references, 1) == 1) /* pairs with itself */
        rq_free(timer);
}

static void call_on_end(const rq_timer *timer)
{
    struct rq_context context;
    rq_context_enter_callback(&context, NULL);
    context.counts_in = timer->opts.scope;
    timer->opts.on_end(timer->arg);
    rq_context_leave(&context);
}

/* Called with the lock held, and releases it. A tick that has made its call must not be cancelled,
 * since that would stop the tasks that the call has spawned. */
static void end(rq_timer *timer, bool cancels_tick)
{
    rq_task *tick = timer->tick;
    timer->tick = NULL;
    timer->stopped = true;
    timer->busy = rq_caller_id();
    rq_mutex_unlock(&timer->lock);
    if (cancels_tick)
        rq_task_cancel(tick);
    rq_task_release(tick);
    if (timer->opts.on_end)
        call_on_end(timer);
    rq_wait_group_done(&timer->ended);
    rq_scope_end_work_and_wake(timer->opts.scope);
}

/* No tick will follow. */
static void break_chain(void *arg)
{
    rq_timer *timer = arg;
    rq_mutex_lock(&timer->lock);
    if (timer->stopped)
        rq_mutex_unlock(&timer->lock);
    else
        end(timer, false);
    rq_timer_release(timer);
}

/* With the lock held. A running timer keeps its place in a full queue: its tick could not wait for
 * room, because it may hold the queue's only slot. */
static int submit_tick(rq_timer *timer, uint64_t now)
{
    rq_task_opts opts = {.name = timer->opts.name,
                         .priority = timer->opts.priority,
                         .qos = timer->opts.qos,
                         .delay_ns = rq_time_until(timer->due, now),
                         .leeway_ns = timer->opts.leeway_ns,
                         .on_drop = break_chain,
                         .scope = timer->opts.scope};
    if (!timer->tick)
        return rq_submit(timer->queue, run_tick, timer, &opts, &timer->tick);
    rq_task_release(timer->tick);
    return rq_submit_past_capacity(timer->queue, run_tick, timer, &opts, &timer->tick);
}

/* Periodic timers whose calls overlap would keep a shutdown's drain busy until its deadline. */
static bool is_ended_by_shutdown(const rq_timer *timer)
{
    /* Pairs with rq_runtime_enter_phase(). */
    return timer->opts.period_ns && atomic_load(&rq_runtime.phase) != RQ_SERVING;
}

static void advance(rq_timer *timer, uint64_t now)
{
    uint64_t period = timer->opts.period_ns;
    if (timer->opts.from_return)
        timer->due = now;
    uint64_t missed = (now - timer->due) / period;
    rq_add_relaxed(&timer->missed, missed);
    timer->due = rq_time_add(timer->due + missed * period, period);
}

/* With the lock held, which it releases meanwhile. Return: whether the timer goes on. */
static bool call(rq_timer *timer)
{
    timer->busy = rq_caller_id();
    rq_mutex_unlock(&timer->lock);
    timer->fn(timer->arg);
    rq_mutex_lock(&timer->lock);
    timer->busy = 0;
    if (timer->stopped || !timer->opts.period_ns)
        return false;
    advance(timer, rq_now());
    return true;
}

/* With the lock held. Return: whether a tick will follow. */
static bool extend_chain(rq_timer *timer)
{
    int err = submit_tick(timer, rq_now());
    if (err && err != -ESHUTDOWN)
        rq_log("timer \"%s\" has ended early: %s", timer->name, rq_last_error());
    return !err;
}

static void run_tick(void *arg)
{
    rq_timer *timer = arg;
    rq_mutex_lock(&timer->lock);
    if (timer->stopped) {
        rq_mutex_unlock(&timer->lock);
    } else if (is_ended_by_shutdown(timer) || !call(timer) || !extend_chain(timer)) {
        end(timer, false);
    } else {
        rq_mutex_unlock(&timer->lock); /* the next tick has the reference, and must lock first */
        return;
    }
    rq_timer_release(timer);
}

int rq_timer_start_sized(rq_queue *queue, rq_fn fn, void *arg, const rq_timer_opts *opts,
                         size_t opts_size, rq_timer **handle)
{
    if (handle)
        *handle = NULL;
    if (!fn)
        return rq_fail(EINVAL, "the timer's function is NULL");
    rq_timer_opts copy;
    int err = rq_options_read(&opts, opts_size, &copy);
    int name_length = err ? err : rq_name_length(opts->name);
    if (name_length < 0)
        return name_length;
    rq_timer *timer = rq_alloc(sizeof *timer + (size_t)name_length + 1);
    if (!timer)
        return rq_fail(ENOMEM, "no memory for the timer");

    uint64_t now = rq_now();
    *timer = (rq_timer){.due = rq_time_add(now, opts->delay_ns),
                        .references = handle ? 2 : 1,
                        .queue = queue,
                        .fn = fn,
                        .arg = arg,
                        .opts = *opts};
    timer->opts.name = memcpy(timer->name, name_length ? opts->name : "", (size_t)name_length + 1);
    if (opts->period_ns) /* or the leeway alone would miss periods */
        timer->opts.leeway_ns = rq_min(opts->leeway_ns, opts->period_ns / 2);
    rq_wait_group_add(&timer->ended, 1);
    rq_mutex_lock(&timer->lock);
    if (!(err = submit_tick(timer, now)) && handle)
        *handle = timer;
    if (!err && opts->scope) /* the ticks' work would not cover an `on_end` in rq_timer_stop() */
        rq_scope_begin_work(opts->scope);
    rq_mutex_unlock(&timer->lock);
    if (err)
        rq_free(timer);
    return err;
}

int rq_timer_stop(rq_timer *timer, uint64_t deadline_ns)
{
    if (!timer)
        return rq_fail(EINVAL, "the timer is NULL");
    uint64_t caller = rq_caller_id();
    atomic_fetch_add(&timer->references, 1); /* `on_end` may release the caller's handle */
    rq_mutex_lock(&timer->lock);
    uint64_t busy = timer->busy;
    timer->stopped = true;
    if (busy)
        rq_mutex_unlock(&timer->lock);
    else
        end(timer, true);
    int err = busy == caller ? 0 : rq_wait_group_wait_until(&timer->ended, deadline_ns);
    rq_timer_release(timer);
    return err;
}

uint64_t rq_timer_missed(const rq_timer *timer)
{
    return timer ? rq_load_relaxed(&timer->missed) : 0;
}
