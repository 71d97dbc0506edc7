/* loop_timer.c - a loop's timers: native ones with numbers. They have a queue to themselves, so
 * that the program's neither counts nor cancels them. */
#include "convert.h"
#include "lock.h"
#include "loop_state.h"

#include <ffrt/loop.h>

struct timer {
    ffrt_timer_t id;
    rq_timer *native;
};

void rq_ffrt_loop_timer_free(void *timer)
{
    rq_timer_release(((struct timer *)timer)->native);
    rq_free(timer);
}

/* With the lock held. Return: NULL, or why it failed. */
static const char *enter_timer(struct loop *loop, struct timer *timer, ffrt_timer_cb callback,
                               void *data, rq_timer_opts opts)
{
    if (!rq_ffrt_table_issue(&loop->timers, timer))
        return "out of memory";
    if (rq_timer_start(loop->queues[TIMERS], callback, data, &opts, &timer->native) == 0)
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
    rq_ffrt_lock(&loop->lock);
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
    rq_ffrt_lock(&loop->lock);
    struct timer *timer = rq_ffrt_table_find(&loop->timers, id);
    if (timer)
        rq_ffrt_table_remove(&loop->timers, timer);
    rq_mutex_unlock(&loop->lock);
    if (!timer)
        return ffrt_error;
    while (rq_timer_stop(timer->native, RQ_FOREVER) == -EAGAIN) {
    }
    rq_ffrt_loop_timer_free(timer);
    return ffrt_success;
}
