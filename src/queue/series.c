/* series.c - runs a series' ticks, and ends it exactly once. */
#include "queue/series.h"

#include "queue/service.h"
#include "sched/core/lifecycle.h"
#include "sched/task/scope.h"
#include "sched/task/wait.h"

#include <ringq/memory.h>

void rq_series_release(struct rq_series *series)
{
    if (atomic_fetch_sub(&series->references, 1) == 1) /* pairs with itself */
        rq_free(series);
}

static void call_on_end(const struct rq_series *series)
{
    struct rq_context context;
    rq_context_enter_callback(&context, series->queue);
    context.counts_in = series->scope;
    series->on_end(series->arg);
    rq_context_leave(&context);
}

static void announce_end(struct rq_series *series)
{
    struct rq_wakes wakes = {0};
    rq_lock(&series->end_lock);
    series->has_ended = true;
    rq_waiters_claim(&series->stoppers, SIZE_MAX, &wakes);
    rq_unlock(&series->end_lock);
    rq_wake(&wakes);
}

static int await_end(struct rq_series *series, uint64_t deadline)
{
    struct rq_wait wait = {.what = "a timer or source to end", .flags = RQ_WAIT_MAY_FAIL};
    rq_lock(&series->end_lock);
    int err =
        series->has_ended ? 0 : rq_wait_in(&series->stoppers, &series->end_lock, wait, deadline);
    rq_unlock(&series->end_lock);
    return err;
}

enum reason {
    IS_OVER,
    IS_STOPPED, /* its tick has yet to make its call */
    HAS_FAILED  /* rq_last_error() says why */
};

static enum reason reason_for(int err)
{
    return err == -ESHUTDOWN ? IS_OVER : HAS_FAILED;
}

/* Called with the lock held, and releases it. A tick that has made its call must not be cancelled,
 * since that would stop the tasks that the call has spawned. */
static void end(struct rq_series *series, enum reason reason)
{
    /* The queue's destruction must wait for `on_end`. Until the series is unlocked, its tick or its
     * feeder holds that up. */
    bool pins = series->on_end && !rq_is_within(series->queue);
    if (pins)
        rq_queue_pin(series->queue);
    rq_task *tick = series->tick;
    series->tick = NULL;
    series->stopped = true;
    series->busy = rq_caller_id();
    pthread_mutex_unlock(&series->lock);
    if (reason == HAS_FAILED)
        rq_log("%s \"%s\" has ended early: %s", series->ops->noun, series->name, rq_last_error());
    if (tick && reason == IS_STOPPED)
        rq_task_cancel(tick);
    rq_task_release(tick);
    series->ops->detach(series);
    if (series->on_end)
        call_on_end(series);
    announce_end(series);
    rq_scope_end_work_and_wake(series->scope);
    if (pins && series->generation == rq_runtime.generation) /* `on_end` may have forked */
        rq_queue_unpin(series->queue);
    rq_series_release(series);
}

static void drop_tick(void *arg)
{
    struct rq_series *series = arg;
    pthread_mutex_lock(&series->lock);
    if (series->stopped)
        pthread_mutex_unlock(&series->lock);
    else
        end(series, IS_OVER);
    rq_series_release(series);
}

/* With the lock held, which it releases meanwhile. Return: whether the series goes on. */
static bool call(struct rq_series *series)
{
    series->busy = rq_caller_id();
    pthread_mutex_unlock(&series->lock);
    rq_store_relaxed(&rq_current_strand()->context->function, series->fn); /* for reports */
    series->fn(series->arg);
    if (series->generation != rq_runtime.generation) /* it has forked, and this is the child */
        return false;
    pthread_mutex_lock(&series->lock);
    series->busy = 0;
    return !series->stopped && series->repeats;
}

/* Likewise. Return: 0 if it goes on, -ESHUTDOWN if it is over, or the error of its plan. */
static int take_turn(struct rq_series *series)
{
    /* Calls that follow each other would keep a shutdown's drain busy until its deadline. The load
     * pairs with rq_runtime_enter_phase(). */
    if (series->repeats && atomic_load(&rq_runtime.phase) != RQ_SERVING)
        return -ESHUTDOWN;
    enum rq_tick verdict = series->ops->check(series);
    if (verdict == RQ_TICK_ENDS || (verdict == RQ_TICK_CALLS && !call(series)))
        return -ESHUTDOWN;
    rq_task_release(series->tick);
    series->tick = NULL;
    return series->ops->plan(series, verdict == RQ_TICK_CALLS);
}

static void run_tick(void *arg)
{
    struct rq_series *series = arg;
    pthread_mutex_lock(&series->lock);
    int err = series->stopped ? 0 : take_turn(series);
    if (!err)
        pthread_mutex_unlock(&series->lock);
    else if (series->generation == rq_runtime.generation)
        end(series, reason_for(err));
    rq_series_release(series);
}

/* A tick could not wait for room, because the one before it may hold the queue's only slot. */
int rq_series_submit(struct rq_series *series, uint64_t now, uint64_t delay_ns, uint64_t leeway_ns,
                     bool needs_room)
{
    rq_task_opts opts = {.name = *series->name ? series->name : NULL,
                         .priority = series->priority,
                         .qos = series->qos,
                         .delay_ns = delay_ns,
                         .leeway_ns = leeway_ns,
                         .on_drop = drop_tick,
                         .scope = series->scope};
    int err = needs_room ? rq_submit(series->queue, run_tick, series, &opts, &series->tick)
                         : rq_submit_past_capacity(series->queue, run_tick, series, &opts,
                                                   &series->tick, now);
    if (!err) /* the tick must lock before it can release this */
        rq_series_retain(series);
    return err;
}

void rq_series_begin_start(struct rq_series *series, bool has_handle)
{
    series->generation = rq_runtime.generation;
    rq_store_relaxed(&series->references, 1 + has_handle);
    pthread_mutex_lock(&series->lock);
}

void rq_series_finish_start(struct rq_series *series, int err)
{
    if (!err && series->scope) /* the ticks' work would not cover the time between them */
        rq_scope_begin_work(series->scope);
    rq_series_retain(series); /* it may end as soon as it is unlocked */
    pthread_mutex_unlock(&series->lock);
    rq_series_release(series);
}

void rq_series_hasten(struct rq_series *series)
{
    pthread_mutex_lock(&series->lock);
    if (series->tick && !series->busy)
        rq_task_hasten(series->tick);
    pthread_mutex_unlock(&series->lock);
}

void rq_series_wake(struct rq_series *series)
{
    for (unsigned round = 0;; rq_back_off(&round)) {
        pthread_mutex_lock(&series->lock);
        int err = series->stopped || series->tick ? 0 : rq_series_submit(series, 0, 0, 0, false);
        if (err && err != -ENOMEM) {
            end(series, reason_for(err));
            return;
        }
        pthread_mutex_unlock(&series->lock);
        if (!err)
            return;
    }
}

/* Return: who is in its call or has ended it, or 0 if the caller has just done so. */
static uint64_t end_unless_busy(struct rq_series *series)
{
    pthread_mutex_lock(&series->lock);
    uint64_t busy = series->busy;
    series->stopped = true;
    if (busy)
        pthread_mutex_unlock(&series->lock);
    else
        end(series, IS_STOPPED);
    return busy;
}

void rq_series_end(struct rq_series *series)
{
    (void)end_unless_busy(series);
}

int rq_series_stop(struct rq_series *series, uint64_t deadline)
{
    if (series->generation != rq_runtime.generation)
        return rq_failf(ESTALE, "the %s belongs to the process that forked this one",
                        series->ops->noun);
    rq_series_retain(series); /* `on_end` may release the caller's handle */
    bool is_within = end_unless_busy(series) == rq_caller_id();
    int err = is_within ? 0 : await_end(series, deadline);
    rq_series_release(series);
    return err;
}
