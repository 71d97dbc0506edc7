/* timer.c - a timer is a series whose ticks are delayed tasks, each submitted by the one before.
 *
 * Delays run on the monotonic clock. A timer on another clock reads its own as each tick starts,
 * so it is never early; and its tick is hastened when the clocks jump apart, so it is not late. */
#include "base/clock.h"
#include "base/error.h"
#include "base/options.h"
#include "queue/series.h"
#include "queue/service.h"
#include "sync/clock_jump.h"

#include <ringq/memory.h>
#include <ringq/timer.h>
#include <string.h>

/* Fields: [C] constant   [L] under the series' lock   [A] atomic */
struct rq_timer {
    struct rq_series series;
    uint64_t due;                  /* [L] on .clock */
    _Atomic uint64_t missed;       /* [A] written by the tick */
    struct rq_jump_listener jumps; /* unless .clock is the monotonic one */
    uint64_t period_ns, leeway_ns; /* [C], as are the rest */
    rq_clock clock;
    bool from_return;
    char name[];
};

static rq_timer *timer_of(struct rq_series *series)
{
    return rq_container_of(series, rq_timer, series);
}

static uint64_t read_clock(rq_clock clock)
{
    if (clock == RQ_CLOCK_MONOTONIC)
        return rq_now();
    struct timespec time;
    clock_gettime(clock == RQ_CLOCK_WALL ? CLOCK_REALTIME : CLOCK_BOOTTIME, &time);
    return rq_from_timespec(time);
}

static int submit_tick(rq_timer *timer, uint64_t now, bool is_first)
{
    return rq_series_submit(&timer->series, timer->clock == RQ_CLOCK_MONOTONIC ? now : 0,
                            rq_time_until(timer->due, now), timer->leeway_ns, is_first);
}

static enum rq_tick check(struct rq_series *series)
{
    const rq_timer *timer = timer_of(series);
    bool is_early = timer->clock != RQ_CLOCK_MONOTONIC && read_clock(timer->clock) < timer->due;
    return is_early ? RQ_TICK_IS_EARLY : RQ_TICK_CALLS;
}

static void advance(rq_timer *timer, uint64_t now)
{
    uint64_t period = timer->period_ns;
    if (timer->from_return)
        timer->due = now;
    uint64_t missed = rq_time_until(now, timer->due) / period; /* the clock may have gone back */
    rq_add_relaxed(&timer->missed, missed);
    timer->due = rq_time_add(timer->due + missed * period, period);
}

static int plan(struct rq_series *series, bool has_called)
{
    rq_timer *timer = timer_of(series);
    uint64_t now = read_clock(timer->clock);
    if (has_called)
        advance(timer, now);
    return submit_tick(timer, now, false);
}

static void detach(struct rq_series *series)
{
    rq_jump_unlisten(&timer_of(series)->jumps);
}

static int check_opts(rq_queue *queue, rq_fn fn, const rq_timer_opts *opts)
{
    if (opts->clock < RQ_CLOCK_MONOTONIC || opts->clock > RQ_CLOCK_BOOT)
        return rq_failf(EINVAL, "clock is %d, which is no RQ_CLOCK_*", (int)opts->clock);
    if (opts->at_ns && opts->delay_ns)
        return rq_fail(EINVAL, "at_ns and delay_ns are both set");
    if (!fn)
        return rq_fail(EINVAL, "the timer's function is NULL");
    return rq_check_submit(
        queue, fn,
        &(rq_task_opts){.priority = opts->priority, .qos = opts->qos, .scope = opts->scope});
}

static int start(rq_timer *timer, const rq_timer_opts *opts, rq_timer **handle)
{
    struct rq_series *series = &timer->series;
    rq_qos qos = opts->qos ? opts->qos : rq_queue_usual_qos(series->queue);
    int err = timer->clock == RQ_CLOCK_MONOTONIC ? 0 : rq_jump_listen(&timer->jumps, series, qos);
    if (err)
        return err;
    rq_series_begin_start(series, handle);
    uint64_t now = read_clock(timer->clock);
    timer->due = opts->at_ns ? opts->at_ns : rq_time_add(now, opts->delay_ns);
    if (!(err = submit_tick(timer, now, true)) && handle)
        *handle = timer;
    rq_series_finish_start(series, err);
    if (err)
        detach(series);
    return err;
}

int rq_timer_start_sized(rq_queue *queue, rq_fn fn, void *arg, const rq_timer_opts *opts,
                         size_t opts_size, rq_timer **handle)
{
    static const struct rq_series_ops ops = {"timer", check, plan, detach};
    if (handle)
        *handle = NULL;
    rq_timer_opts copy;
    int err = rq_options_read(&opts, opts_size, &copy);
    if (err || (err = check_opts(queue, fn, opts)))
        return err;
    int name_length = rq_name_length(opts->name);
    if (name_length < 0)
        return name_length;
    rq_timer *timer = rq_alloc(sizeof *timer + (size_t)name_length + 1);
    if (!timer)
        return rq_fail(ENOMEM, "no memory for the timer");

    uint64_t period = opts->period_ns;
    *timer = (rq_timer){.series = {.ops = &ops,
                                   .queue = queue,
                                   .fn = fn,
                                   .on_end = opts->on_end,
                                   .arg = arg,
                                   .scope = opts->scope,
                                   .name = timer->name,
                                   .priority = (int8_t)opts->priority,
                                   .qos = (uint8_t)opts->qos,
                                   .repeats = period > 0},
                        .period_ns = period,
                        /* With more, the leeway alone would miss periods. */
                        .leeway_ns = period ? rq_min(opts->leeway_ns, period / 2) : opts->leeway_ns,
                        .clock = opts->clock,
                        .from_return = opts->from_return};
    memcpy(timer->name, name_length ? opts->name : "", (size_t)name_length + 1);
    if ((err = start(timer, opts, handle)))
        rq_free(timer);
    return err;
}

int rq_timer_stop(rq_timer *timer, uint64_t deadline_ns)
{
    return timer ? rq_series_stop(&timer->series, deadline_ns)
                 : rq_fail(EINVAL, "the timer is NULL");
}

uint64_t rq_timer_missed(const rq_timer *timer)
{
    return timer ? rq_load_relaxed(&timer->missed) : 0;
}

void rq_timer_release(rq_timer *timer)
{
    if (timer)
        rq_series_release(&timer->series);
}
