/* Timers. Each call of a timer's function is a delayed task of its queue: it counts toward the
 * capacity, is watched, and is never early. Two calls of one timer never overlap.
 *
 * A timer ends when it or its scope is stopped, when its only call has returned, when its queue is
 * closed or destroyed, or when its waiting task is cancelled with the queue's others. A periodic
 * timer makes no new call once rq_shutdown() has begun. */
#ifndef RINGQ_TIMER_H
#define RINGQ_TIMER_H

#include <ringq/task.h>
#include <ringq/types.h>

typedef struct rq_timer rq_timer;

typedef enum rq_clock {
    RQ_CLOCK_MONOTONIC, /**< that of rq_now(), which stands still while the machine is suspended */
    RQ_CLOCK_WALL,      /**< CLOCK_REALTIME, from 1970; it may be set forwards or back */
    RQ_CLOCK_BOOT       /**< CLOCK_BOOTTIME, which runs on through a suspend */
} rq_clock;

typedef struct rq_timer_opts {
    const char *name;  /**< of its tasks */
    uint64_t delay_ns; /**< until the first call; 0 is at once */
    /**
     * 0 makes a single call. Otherwise calls are due at whole periods after the first was. A time
     * that passes before the previous call has returned is missed, and is not made up for. A
     * full queue still takes the next call, and then holds one task above its capacity.
     */
    uint64_t period_ns;
    bool from_return; /**< count each period from the previous call's return instead */
    RQ_PADDING(3);
    rq_priority priority;
    rq_qos qos;
    RQ_PADDING(4);
    /**
     * Called once with the timer's argument when it ends, after the last call has returned. The
     * queue's `on_drop` is not. It runs on a worker, or on the thread that ends the timer. It is
     * one of the queue's callbacks, so rq_queue_destroy() waits for it, and it cannot drain the
     * queue.
     */
    rq_fn on_end;
    /** It is work of this scope until `on_end` has returned, and its calls stop with it. */
    rq_scope *scope;
    /** A call may be this much later, up to half a period, to share a wake-up; see task.h. */
    uint64_t leeway_ns;
    /**
     * The clock of the delay, the period and `at_ns`. If it jumps past a due time, the call comes
     * at once; if it is set back, the call waits until the clock gets there.
     */
    rq_clock clock;
    RQ_PADDING(4);
    uint64_t at_ns; /**< instead of `delay_ns`: the time of the first call, which may be past */
} rq_timer_opts;

RQ_API int rq_timer_start_sized(rq_queue *queue, rq_fn fn, void *arg, const rq_timer_opts *opts,
                                size_t opts_size, rq_timer **handle);

/**
 * Start a timer that calls fn(arg) on @p queue. Unless @p handle is NULL it receives a handle,
 * before the first call, to be given up with rq_timer_release(); or NULL on failure.
 * After a failure nothing is called.
 * Return: 0
 *         -EAGAIN        the queue or a parent is at its capacity
 *         -ESHUTDOWN     the queue is closed or being destroyed, or rq_shutdown() has begun
 *         -EPERM         the caller is a batch's unit that runs as another user; see batch.h
 *         -EMFILE        no descriptor is free, and the wall clock and the boot clock need one
 *         -ENAMETOOLONG  the name is over RQ_NAME_MAX bytes
 *         -E2BIG         an option is set that this version of the library lacks
 *         -EINVAL, -ESTALE, -ENOMEM
 */
static inline int rq_timer_start(rq_queue *queue, rq_fn fn, void *arg, const rq_timer_opts *opts,
                                 rq_timer **handle)
{
    return rq_timer_start_sized(queue, fn, arg, opts, sizeof *opts, handle);
}

/**
 * Let no further call begin. Anyone may stop a timer, any number of times, also after its queue
 * is gone.
 * Blocking: until a call in progress and `on_end` have returned, or @p deadline_ns. From one of
 *           those it returns 0 at once.
 * Return: 0           it has ended
 *         -ETIMEDOUT  it ends when the call in progress returns
 *         -EAGAIN     it ends then too, but the wait was given up: every task of the caller's class
 *                     is waiting, and no thread or stack can be had
 */
RQ_API int rq_timer_stop(rq_timer *timer, uint64_t deadline_ns);

/** How many periods have been missed so far; 0 for NULL. */
RQ_API uint64_t rq_timer_missed(const rq_timer *timer);

/** Give up a handle. This does not stop the timer. NULL is ignored. */
RQ_API void rq_timer_release(rq_timer *timer);

#endif
