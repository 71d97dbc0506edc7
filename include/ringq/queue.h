/* Queues. A serial queue runs one task at a time, in order of due time (submit time plus delay),
 * ties in submit order. A concurrent queue starts tasks by priority, then due time.
 * Until a task starts it can be cancelled, is counted and can be overtaken.
 *
 * While a task waits for room, a drain or a destroy, the queue's tasks run at its priority if that
 * is higher than theirs, unless the queue has `keeps_qos`.
 *
 * Every call here returns -EINVAL for a bad argument, and -ESTALE in a forked child for a queue
 * that its parent made. */
#ifndef RINGQ_QUEUE_H
#define RINGQ_QUEUE_H

#include <ringq/task.h>
#include <ringq/types.h>
#include <ringq/watchdog.h>

#define RQ_CONCURRENCY_MAX (1 << 20)

/** How many levels queues can nest to, through `parent`; the one at the top counts. */
#define RQ_QUEUE_DEPTH_MAX 8

/** The weight of a child that names none, and of a parent's own tasks beside its children. */
#define RQ_QUEUE_WEIGHT_DEFAULT 100

typedef struct rq_queue_opts {
    const char *name; /**< at most RQ_NAME_MAX bytes */
    /**
     * 0 makes a serial queue. Otherwise the queue is concurrent, and this many of its tasks may
     * be started and unfinished at once, up to RQ_CONCURRENCY_MAX.
     */
    int concurrency;
    rq_qos qos;
    size_t capacity; /**< how many tasks may wait, delayed ones included; 0 is no limit */
    rq_fn on_drop;   /**< for dropped tasks that have no `on_drop` of their own */
    /** Instead of `on_drop` (not both), where the task's function tells what its argument is. */
    void (*on_drop_with_fn)(rq_fn fn, void *arg);
    uint64_t watchdog_ns;     /**< the limit of each task; see watchdog.h */
    rq_overrun_fn on_overrun; /**< see watchdog.h */
    void *context;            /**< for `on_overrun` and `on_destroyed` */
    rq_fn on_destroyed; /**< called with `context` once destroyed, after every other callback */
    /**
     * A due task counts as started as soon as the queue's concurrency allows it, even if no worker
     * has reached it yet. It can then not be cancelled or overtaken, and is not counted as waiting.
     */
    bool eager;
    /** Run tasks on guarded stacks of their own, so that a wait holds no thread; see fiber.h. */
    bool fibers;
    RQ_PADDING(6);
    size_t stack_size;           /**< with `fibers`: of each task, up to RQ_STACK_MAX */
    uint64_t start_limit_ns;     /**< how long each task may wait once due; see watchdog.h */
    rq_overrun_fn on_late_start; /**< called with `context` for a task that waits longer */
    rq_overrun_fn
        on_overrun_end; /**< likewise, when a task that overran ends or resets its limit */
    /**
     * The concurrency, capacity and pause of this queue then cover the new one's tasks too, and its
     * class is the default. Neither may be eager or have a driver. Either may be destroyed first.
     */
    rq_queue *parent;
    /** With `parent`: its share of CPU time beside the other children, up to RQ_WEIGHT_MAX. */
    int weight;
    /**
     * A wait for its tasks never raises them to the waiter's class. One that holds a lock is still
     * raised while a higher class waits for that.
     */
    bool keeps_qos;
    RQ_PADDING(3);
} rq_queue_opts;

RQ_API int rq_queue_create_sized(rq_queue **queue, const rq_queue_opts *opts, size_t opts_size);
RQ_API int rq_submit_sized(rq_queue *queue, rq_fn fn, void *arg, const rq_task_opts *opts,
                           size_t opts_size, rq_task **handle);
RQ_API int rq_submit_wait_sized(rq_queue *queue, rq_fn fn, void *arg, const rq_task_opts *opts,
                                size_t opts_size, rq_task **handle, uint64_t deadline_ns);

/**
 * Create a queue. The first one starts the runtime. On failure *queue is NULL.
 * Return: 0
 *         -EINVAL        a bad option, or a bad RINGQ_* value in the environment
 *         -ENAMETOOLONG  the name is over RQ_NAME_MAX bytes
 *         -E2BIG         an option is set that this version of the library lacks
 *         -EPERM         the runtime would start under an identity that is not the main thread's
 *         -ESHUTDOWN     rq_shutdown() has begun, or the parent is closed
 *         -ENOMEM, -EAGAIN, -EMFILE  no memory, thread or descriptor was to be had
 */
static inline int rq_queue_create(rq_queue **queue, const rq_queue_opts *opts)
{
    return rq_queue_create_sized(queue, opts, sizeof *opts);
}

/**
 * Close @p queue, drop its delayed tasks, run those that are due (even if it or a parent is
 * paused), and free it. Its children go on, within its limits. NULL is ignored.
 * Threads:  its tasks, its callbacks and calls already waiting on it may go on using it; nothing
 *           else may.
 * Blocking: until its tasks and callbacks have returned; it then calls `on_destroyed` itself. From
 *           one of those, from any watchdog callback, or from a task below the same parent if that
 *           runs one task at a time, it returns at once and the rest happens later.
 * Return: 0        it is freed, or will be
 *         -EAGAIN  every task of the caller's class is waiting, and no thread or stack can be had;
 *                  the rest happens later, so do not destroy it again
 */
RQ_API int rq_queue_destroy(rq_queue *queue);

/**
 * Submit fn(arg) with no options and no handle: the fastest call. After any failure the task has
 * not been accepted: nothing is called for it, and @p arg stays the caller's.
 * Return: 0
 *         -EAGAIN     the queue or a parent is at its capacity
 *         -ESHUTDOWN  the queue is closed or being destroyed, or rq_shutdown() has begun
 *         -EPERM      the caller is a batch's unit that runs as another user; see batch.h
 *         -ENOMEM
 */
RQ_API int rq_post(rq_queue *queue, rq_fn fn, void *arg);

/**
 * Submit fn(arg) with options. Unless @p handle is NULL it receives a handle, before the task can
 * start, to be given up with rq_task_release(); or NULL on failure.
 * After any failure nothing is called for the task, and @p arg stays the caller's.
 * Return: 0
 *         -EAGAIN        the queue or a parent is at its capacity
 *         -ESHUTDOWN     the queue is closed or being destroyed, or rq_shutdown() has begun
 *         -EPERM         the caller is a batch's unit that runs as another user; see batch.h
 *         -ENAMETOOLONG  the name is over RQ_NAME_MAX bytes
 *         -E2BIG         an option is set that this version of the library lacks
 *         -ENOMEM
 */
static inline int rq_submit(rq_queue *queue, rq_fn fn, void *arg, const rq_task_opts *opts,
                            rq_task **handle)
{
    return rq_submit_sized(queue, fn, arg, opts, sizeof *opts, handle);
}

/**
 * As rq_submit(), but wait for room in a full queue. A delay counts from when there is room.
 * Blocking: until there is room, the queue closes, or @p deadline_ns.
 * Return: 0
 *         -ETIMEDOUT     there was no room by the deadline, or by that of the caller's scope
 *         -ECANCELED     the caller is stopped, and would have to wait; see scope.h
 *         -EDEADLK       the caller is a task of the full queue, or of one below it, and every
 *                        other running task that could make room waits for room too
 *         -EAGAIN        every task of the caller's class is waiting, and no thread or stack can be
 *                        had
 *         -ESHUTDOWN     the queue is closed or being destroyed, or rq_shutdown() has begun
 *         -EPERM         the caller is a batch's unit that runs as another user; see batch.h
 *         -ENAMETOOLONG  the name is over RQ_NAME_MAX bytes
 *         -E2BIG         an option is set that this version of the library lacks
 *         -ENOMEM
 */
static inline int rq_submit_wait(rq_queue *queue, rq_fn fn, void *arg, const rq_task_opts *opts,
                                 rq_task **handle, uint64_t deadline_ns)
{
    return rq_submit_wait_sized(queue, fn, arg, opts, sizeof *opts, handle, deadline_ns);
}

/**
 * Wait until every task submitted before this call, delayed ones included, has its outcome.
 * Later tasks are not waited for.
 * Blocking: until then or @p deadline_ns; a past deadline only polls.
 * Return: 0           their writes are visible to the caller
 *         -ETIMEDOUT  some are unfinished; none was cancelled
 *         -EDEADLK    the caller is a task or an `on_drop` of @p queue, or a task below the same
 *                     parent if that runs one task at a time
 *         -EAGAIN     all of the caller's class is waiting, and no thread or stack can be had
 */
RQ_API int rq_queue_drain(rq_queue *queue, uint64_t deadline_ns);

/**
 * As rq_queue_drain(), but no task that is submitted meanwhile starts before this call returns.
 * Such tasks count as delayed, can expire meanwhile, and then start in their usual order. An
 * earlier task that waits for one of them to run waits until @p deadline_ns.
 * Blocking: until the earlier tasks have their outcomes, or @p deadline_ns.
 * Return: 0           their writes are visible to the caller
 *         -ETIMEDOUT  some are unfinished; none was cancelled
 *         -EBUSY      another caller is in this call; nothing was waited for
 *         -EDEADLK    the caller is a task or an `on_drop` of @p queue, or a task below the same
 *                     parent if that runs one task at a time
 *         -EAGAIN     all of the caller's class is waiting, and no thread or stack can be had
 *         -ENOMEM
 */
RQ_API int rq_queue_barrier(rq_queue *queue, uint64_t deadline_ns);

/**
 * Start no more tasks, its children's included, until rq_queue_resume(). Running ones go on,
 * submits are accepted and waiting tasks can expire. Pauses do not nest. A queue that is being
 * destroyed ignores them.
 */
RQ_API int rq_queue_pause(rq_queue *queue);
RQ_API int rq_queue_resume(rq_queue *queue);

/** Refuse new tasks for good, with -ESHUTDOWN. Accepted ones are not affected. */
RQ_API int rq_queue_close(rq_queue *queue);

/**
 * Stop all its running and later tasks for good, except those of rq_scope_never(); see scope.h.
 * Waiting tasks still start.
 */
RQ_API int rq_queue_ask_to_stop(rq_queue *queue);

/**
 * Drop every waiting task, delayed ones included, or those named exactly @p name. Their
 * `on_drop` calls run before this returns.
 * Return: how many were dropped, or a negative errno.
 */
RQ_API int64_t rq_queue_cancel_all(rq_queue *queue);
RQ_API int64_t rq_queue_cancel_named(rq_queue *queue, const char *name);

/**
 * Count the waiting tasks, delayed ones included, or those named exactly @p name.
 * Return: the count, or a negative errno.
 */
RQ_API int64_t rq_queue_count(rq_queue *queue);
RQ_API int64_t rq_queue_count_named(rq_queue *queue, const char *name);

/**
 * Copy the names of the waiting tasks that have one, delayed ones included, each with its NUL.
 * Return: the bytes that they take, or a negative errno. If that is over @p size, some are missing.
 */
RQ_API int64_t rq_queue_list_names(rq_queue *queue, char *names, size_t size);

/** The queue's number, counted from 1 in order of creation; 0 for NULL. */
RQ_API uint64_t rq_queue_id(const rq_queue *queue);

/** The queue's name; "" if it has none, and for NULL. */
RQ_API const char *rq_queue_name(const rq_queue *queue);

/** The `context` that the queue was created with; NULL for NULL. */
RQ_API void *rq_queue_context(const rq_queue *queue);

#endif
