/* loop_timer.c - a loop's timers: native ones with numbers. They have a queue to themselves, so
 * that the program's neither counts nor cancels them. */
#include "convert.h"
#include "loop_state.h"
#include "retry.h"

#include <ffrt/loop.h>
#include <limits.h>

struct timer {
    ffrt_timer_t id;
    rq_timer *native; /* NULL once a stop has taken it, and taken the timer out of the table */
    struct loop *loop;
    ffrt_timer_cb callback;
    void *data;
};

/* With the lock held. Return: whether it was unstopped; false if @id is too old to tell. */
static bool set_unstopped(struct loop *loop, ffrt_timer_t id, bool unstopped)
{
    uint64_t later = (loop->timers.issued - 1 - (uint64_t)id) & INT_MAX;
    if (id < 0 || later >= REMEMBERED_TIMERS)
        return false;
    uint64_t *word = &loop->unstopped[id % REMEMBERED_TIMERS / 64], bit = UINT64_C(1) << id % 64;
    bool was = *word & bit;
    *word = unstopped ? *word | bit : *word & ~bit;
    return was;
}

static void fire(void *arg)
{
    struct timer *timer = arg;
    timer->callback(timer->data);
}

static void on_end(void *arg)
{
    struct timer *timer = arg;
    rq_mutex_lock(&timer->loop->lock);
    if (timer->native)
        rq_ffrt_table_remove(&timer->loop->timers, timer);
    rq_mutex_unlock(&timer->loop->lock);
    rq_timer_release(timer->native);
    rq_free(timer);
}

/* With the lock held. Return: NULL, or why it failed. */
static const char *enter_timer(struct loop *loop, struct timer *timer, ffrt_timer_cb callback,
                               void *data, rq_timer_opts opts)
{
    *timer = (struct timer){.loop = loop, .callback = callback, .data = data};
    opts.on_end = on_end;
    if (!rq_ffrt_table_issue(&loop->timers, timer))
        return "out of memory";
    int err = rq_timer_start(loop->queues[TIMERS], fire, timer, &opts, &timer->native);
    set_unstopped(loop, timer->id, !err);
    if (!err)
        return NULL;
    rq_ffrt_table_remove(&loop->timers, timer);
    return rq_last_error();
}

ffrt_timer_t ffrt_loop_timer_start(ffrt_loop_t handle, uint64_t timeout_ms, void *data,
                                   ffrt_timer_cb callback, bool repeat)
{
    struct loop *loop = handle;
    if (!loop || !callback)
        return ffrt_error;
    struct timer *timer = rq_alloc(sizeof *timer);
    rq_mutex_lock(&loop->lock);
    const char *failure =
        timer ? enter_timer(loop, timer, callback, data, rq_ffrt_native_timer(timeout_ms, repeat))
              : "out of memory";
    ffrt_timer_t id = failure ? ffrt_error : timer->id;
    if (failure) {
        rq_log("ffrt_loop_timer_start: %s", failure);
        rq_free(timer);
    }
    rq_mutex_unlock(&loop->lock);
    return id;
}

int ffrt_loop_timer_stop(ffrt_loop_t handle, ffrt_timer_t id)
{
    struct loop *loop = handle;
    if (!loop)
        return ffrt_error;
    rq_mutex_lock(&loop->lock);
    struct timer *timer = rq_ffrt_table_find(&loop->timers, id);
    rq_timer *native = timer ? timer->native : NULL;
    if (timer) {
        timer->native = NULL;
        rq_ffrt_table_remove(&loop->timers, timer);
    }
    bool is_first = set_unstopped(loop, id, false) || native;
    rq_mutex_unlock(&loop->lock);
    if (native)
        (void)RQ_FFRT_RETRY(rq_timer_stop(native, RQ_FOREVER));
    rq_timer_release(native);
    return is_first ? ffrt_success : ffrt_error;
}
