/* Batches: add units of work, which workers start at once, and wait for their outcomes.
 *
 * Every accepted unit has one outcome: it succeeded, failed or was dropped. A unit keeps its thread
 * from start to end, and runs with the ids, groups and capabilities of the thread that added it.
 *
 * "The waiter" is whoever is in rq_batch_wait(), rq_batch_next(), rq_batch_add_wait() or
 * rq_batch_destroy(): a thread, a task or a fiber. It collects outcomes: it passes on each unit's
 * output, calls its `on_done`, and logs it if it failed. These callbacks run one at a time, under
 * the waiter's identity, and may make any call but those four on their own batch. No stop
 * reaches them, not even the waiter's.
 *
 * With `isolate`, units run in worker processes, where a crash, an endless loop or a leak fails
 * only that unit. See rq_isolation_start().
 *
 * Every call here returns -EINVAL for a bad argument, and -ESTALE in a forked child for a batch
 * that its parent made. */
#ifndef RINGQ_BATCH_H
#define RINGQ_BATCH_H

#include <ringq/types.h>
#include <ringq/watchdog.h>

#define RQ_BATCH_CONCURRENCY_MAX 4096
#define RQ_UNIT_ARGS_MAX ((size_t)16 << 20)
/* The error log is full at this many entries, or bytes of arguments, results and messages. */
#define RQ_BATCH_ERRORS_MAX 65536
#define RQ_BATCH_ERROR_BYTES_MAX ((size_t)64 << 20)
/* The worker processes of all batches; an isolated unit's result, and its output; its message. */
#define RQ_ISOLATED_WORKERS_MAX 4096
#define RQ_ISOLATED_BYTES_MAX ((size_t)256 << 20)
#define RQ_ISOLATED_MESSAGE_MAX ((size_t)64 << 10)

typedef struct rq_batch rq_batch;

/** A running unit's handle on itself. It is for that unit's thread, until its function returns. */
typedef struct rq_unit rq_unit;

/**
 * A unit's body. @p args is its own copy, aligned to 16, which it may change.
 * Return: its status: 0 for success, anything else (by custom a negative errno) for failure.
 */
typedef int (*rq_unit_fn)(rq_unit *unit, void *args);

typedef struct rq_unit_outcome {
    uint64_t index;   /**< counted from 0, in the order of adding */
    const char *name; /**< "" if it has none */
    int status;       /**< -ECANCELED if it was dropped */
    bool dropped;     /**< it never started, and does not count as failed */
    RQ_PADDING(3);
    const char *message; /**< from rq_unit_fail(); else what a negative errno means, or "" */
    void *args;          /**< as the unit left them */
    size_t args_size;
    const void *result; /**< from rq_unit_set_result(), aligned to 8; or NULL */
    size_t result_size;
    const void *cursor; /**< private */
} rq_unit_outcome;

/** @p outcome and what it points to last until it returns. Return: false to end the wait. */
typedef bool (*rq_unit_done_fn)(rq_batch *batch, const rq_unit_outcome *outcome, void *context);

typedef struct rq_batch_progress {
    uint64_t added;       /**< the sum of `done`, `running` and `waiting` */
    uint64_t done;        /**< have their outcome, collected or not */
    uint64_t failed;      /**< of those done */
    uint64_t dropped;     /**< likewise */
    uint64_t running;     /**< started and unfinished */
    uint64_t waiting;     /**< not started */
    uint64_t elapsed_ns;  /**< since the first add */
    int assigned_workers; /**< the most that the batch has had at once */
    int active_workers;   /**< those that are in a unit now */
    int current_workers;  /**< that it has now: in a unit, or on their way to one */
    int worker_processes; /**< that an isolated batch has now, idle ones included */
} rq_batch_progress;

typedef struct rq_batch_opts {
    const char *name;     /**< at most RQ_NAME_MAX bytes; the queue name in watchdog reports */
    const char *category; /**< one that rq_category_define() has made */
    /**
     * How many units may run at once, up to RQ_BATCH_CONCURRENCY_MAX; a category's maximum lowers
     * it. Default: the category's, else rq_cpu_budget().
     */
    int concurrency;
    rq_qos qos; /**< refused if the category names another */
    /**
     * The batch is full while this many units wait to start, or this many outcomes wait to be
     * collected. Its own units and callbacks may add even then. 0 is no limit.
     */
    size_t capacity;
    bool ordered;       /**< collect outcomes, and so output, by index and not as they finish */
    bool stop_on_error; /**< the first failure drops the waiting units and refuses new ones */
    /** For debugging: the waiter runs the units, with no worker, watchdog or category limit. */
    bool run_inline;
    bool progress_bar; /**< the waiter draws one on standard error, if that is a terminal */
    RQ_PADDING(4);

    void *context;           /**< for every callback */
    rq_unit_done_fn on_done; /**< for units that have none of their own; dropped ones too */
    /**
     * Gets all that one unit printed, before its `on_done`. Default: write it to stdout and flush;
     * if that fails, so does the unit, with the write's error and no SIGPIPE. rq_shutdown() passes
     * on the output that nobody has collected.
     */
    void (*on_output)(const char *text, size_t size, void *context);
    /** The waiter calls this every 100 ms, and when rq_batch_wait() finds all units done. */
    void (*on_progress)(const rq_batch_progress *progress, void *context);

    /**
     * Called on each worker before its first unit, under the identity of the batch's creator. It
     * may store a *state for rq_unit_worker_state(); a worker can change threads between units, so
     * thread-locals will not do. If it returns other than 0, that unit fails with that status, and
     * the worker's next unit tries again.
     */
    int (*set_up)(void **state, void *context);
    /** Called by rq_batch_destroy() for each worker that was set up. */
    void (*tear_down)(void *state, void *context);

    uint64_t watchdog_ns;     /**< the limit of each unit; see watchdog.h */
    rq_overrun_fn on_overrun; /**< its `task_name` is the unit's name, or "unit INDEX" */
    /**
     * Its units, with `set_up`, are work of this scope and stop with it. Those that have not
     * started by then, or are added later, are dropped. The batch may outlast the scope.
     */
    rq_scope *scope;

    /** Run the units, `set_up` and `tear_down` in worker processes; see rq_isolation_start(). */
    bool isolate;
    RQ_PADDING(7);
    /** Kill an isolated unit, `set_up` or `tear_down` that runs this long. 0 is no limit. */
    uint64_t kill_after_ns;
    /**
     * Likewise if it adds more than this many bytes to its process's memory. That counts pages
     * that have been touched and that no file backs, every 10 ms and at the unit's end.
     */
    size_t memory_limit;
    /**
     * Isolated `set_up` and `tear_down` get a copy, made by rq_batch_create(), of this many bytes
     * at `context`; at most RQ_UNIT_ARGS_MAX. With 0 they get the pointer itself.
     */
    size_t context_size;
} rq_batch_opts;

typedef struct rq_unit_opts {
    const char *name;        /**< at most RQ_NAME_MAX bytes */
    rq_unit_done_fn on_done; /**< instead of the batch's */
    uint64_t watchdog_ns;    /**< likewise */
    uint64_t kill_after_ns;  /**< likewise; RQ_FOREVER is no limit */
} rq_unit_opts;

typedef struct rq_category_opts {
    int default_concurrency; /**< of a batch that names no number. Default: rq_cpu_budget(). */
    int max_concurrency;     /**< of any one batch */
    /**
     * How many units of all its batches may run at once; 0 is no limit. When one more may start,
     * it comes from the batch that has the fewest running, then from the one that has had the least
     * time. A unit does not count while it waits for a batch. Afterwards it waits until it fits
     * within the limit again, though not past its deadline. A poll that finds units of its own
     * category yet to start counts as going on until the next wait for their batch.
     */
    int total_concurrency;
    rq_qos qos;
} rq_category_opts;

RQ_API int rq_category_define_sized(const char *name, const rq_category_opts *opts,
                                    size_t opts_size);
RQ_API int rq_batch_create_sized(rq_batch **batch, const rq_batch_opts *opts, size_t opts_size);
RQ_API int rq_batch_add_sized(rq_batch *batch, rq_unit_fn fn, const void *args, size_t args_size,
                              const rq_unit_opts *opts, size_t opts_size);
RQ_API int rq_batch_add_wait_sized(rq_batch *batch, rq_unit_fn fn, const void *args,
                                   size_t args_size, const rq_unit_opts *opts, size_t opts_size,
                                   uint64_t deadline_ns);
RQ_API int rq_batch_next_sized(rq_batch *batch, rq_unit_outcome *outcome, size_t outcome_size,
                               uint64_t deadline_ns);
RQ_API bool rq_batch_next_error_sized(rq_batch *batch, rq_unit_outcome *error, size_t error_size);
RQ_API int rq_batch_progress_get_sized(rq_batch *batch, rq_batch_progress *progress,
                                       size_t progress_size);

/**
 * Fork the helper process from which isolated batches get their workers. Call it first in main().
 * A second call does nothing; a forked child needs a call of its own. It flushes stdio's streams.
 *
 * A worker is a copy of the program as it was at this call. Pass a unit all that has changed since
 * in its arguments, and no pointer to it. The unit cannot use the program's queues or its own
 * batch, which give -ESTALE. What it prints to stdout or stderr is part of its output.
 *
 * A unit whose process ends fails alone, and the next gets a new process. Its message gives the
 * cause, and on further lines the backtrace of a crash or a kill. Its status is one of:
 *
 *     -EFAULT     a signal ended it
 *     -ECHILD     it called exit()
 *     -ETIMEDOUT  it passed `kill_after_ns`
 *     -ENOMEM     it exceeded `memory_limit`
 *     -EFBIG      its result or output exceeded RQ_ISOLATED_BYTES_MAX
 *     -EBADMSG    its process sent something that is no reply
 *     -EPERM      the program gave up privilege while it ran
 *     -ESRCH      the helper has been killed
 *
 * Threads: only while the process has no other.
 * Return: 0, -EBUSY if there are threads, -EINVAL for a bad RINGQ_BACKEND, or the error of fork(),
 *         of pidfd_open() or of reading /proc.
 */
RQ_API int rq_isolation_start(void);

/**
 * Define a category for the life of the process. Defining it again just as it is does nothing.
 * Return: 0, -EEXIST if it has other options, -ENAMETOOLONG, -E2BIG or -ENOMEM.
 */
static inline int rq_category_define(const char *name, const rq_category_opts *opts)
{
    return rq_category_define_sized(name, opts, sizeof *opts);
}

/**
 * Create a batch. It takes no worker until it has a unit. On failure *batch is NULL.
 * Return: 0
 *         -EINVAL        a bad option, or a bad RINGQ_* value in the environment. With `isolate`,
 *                        also if rq_isolation_start() has not been called, or an option names
 *                        code or memory that worker processes would lack.
 *         -ENOENT        there is no such category
 *         -ENAMETOOLONG  the name is over RQ_NAME_MAX bytes
 *         -E2BIG         an option is set that this version of the library lacks
 *         -EPERM         the runtime would start under an identity that is not the main thread's
 *         -ESHUTDOWN     rq_shutdown() has begun
 *         -ENOMEM, -EAGAIN, -EMFILE  no memory, thread or descriptor was to be had
 */
static inline int rq_batch_create(rq_batch **batch, const rq_batch_opts *opts)
{
    return rq_batch_create_sized(batch, opts, sizeof *opts);
}

/**
 * Refuse new units, run the waiting ones (even if it is paused), collect every outcome, tear the
 * workers down and free @p batch. To drop the waiting units, call rq_batch_cancel_all() first. If
 * no thread can be started for them, they fail with -EAGAIN. NULL is ignored.
 * Threads:  its units and callbacks may go on using it; nothing else may.
 * Blocking: until its units and its callbacks have returned.
 * Return: 0         it is freed, and no failure is left to report
 *         above 0   it is freed. This many units failed that this call collected, or that
 *                   rq_batch_add_wait() collected with no `on_done` and no later call reported.
 *                   rq_last_error() describes the last failure.
 *         -EDEADLK  the caller is its unit or callback, or a watchdog callback; nothing was done
 */
RQ_API int rq_batch_destroy(rq_batch *batch);

/**
 * Add a unit that runs @p fn on a copy of the @p args_size bytes at @p args, at most
 * RQ_UNIT_ARGS_MAX. What those bytes point to is not copied. After a failure nothing is called.
 * If no worker can be had for lack of memory, waiting units fail with -ENOMEM without running.
 * Return: 0
 *         -EAGAIN     the batch is full
 *         -ESHUTDOWN  it has stopped on an error, is being destroyed, or rq_shutdown() has begun;
 *                     units that a shutdown drops fail with this too
 *         -EINVAL     a bad argument, or the batch is isolated and @p fn was loaded after the call
 *                     of rq_isolation_start()
 *         -ENAMETOOLONG, -E2BIG, -ENOMEM
 */
static inline int rq_batch_add(rq_batch *batch, rq_unit_fn fn, const void *args, size_t args_size,
                               const rq_unit_opts *opts)
{
    return rq_batch_add_sized(batch, fn, args, args_size, opts, sizeof *opts);
}

/**
 * As rq_batch_add(), but while the batch is full, wait and collect outcomes. Take results with
 * `on_done`: rq_batch_next() does not get those that this call collects.
 * Blocking: until there is room, @p deadline_ns, or a stop of the caller; see scope.h.
 * Return: 0
 *         -ETIMEDOUT  there was no room by the deadline, or by that of the caller's scope
 *         -ECANCELED  an `on_done` returned false, or the caller is stopped
 *         -EAGAIN     all of the caller's class is waiting, and no thread or stack can be had
 *         -ESHUTDOWN  it has stopped on an error, is being destroyed, or rq_shutdown() has begun
 *         -EINVAL     a bad argument, or the batch is isolated and @p fn was loaded after the call
 *                     of rq_isolation_start()
 *         -ENAMETOOLONG, -E2BIG, -ENOMEM
 */
static inline int rq_batch_add_wait(rq_batch *batch, rq_unit_fn fn, const void *args,
                                    size_t args_size, const rq_unit_opts *opts,
                                    uint64_t deadline_ns)
{
    return rq_batch_add_wait_sized(batch, fn, args, args_size, opts, sizeof *opts, deadline_ns);
}

/**
 * Collect outcomes until every unit's has been, also of units added meanwhile. While the workers
 * have a backlog, an outcome may lie for 4 ms. After any return the batch can be used further.
 * Blocking: until then or @p deadline_ns. A past deadline still collects what is ready.
 * Return: 0           all are collected, and none has ever failed
 *         above 0     all are collected, and this many have failed (at most INT_MAX);
 *                     rq_last_error() describes the first
 *         -ETIMEDOUT  some are unfinished; none was dropped
 *         -ECANCELED  an `on_done` returned false, which drops none; or all are collected and none
 *                     has failed, but a stop of the batch's scope has dropped some
 *         -EDEADLK    the caller is a unit or a callback of @p batch
 *         -EAGAIN     all of the caller's class is waiting, and no thread or stack can be had
 */
RQ_API int rq_batch_wait(rq_batch *batch, uint64_t deadline_ns);

/**
 * Collect one outcome. What it points to lasts until the batch's next rq_batch_next(), on any
 * thread, or its destruction.
 * Blocking: until a unit has one, or @p deadline_ns.
 * Return: 0           one was collected, whatever the unit's status
 *         -ENODATA    every outcome has been collected
 *         -ETIMEDOUT  none came in time
 *         -EDEADLK    the caller is a unit or a callback of @p batch
 *         -EAGAIN     all of the caller's class is waiting, and no thread or stack can be had
 */
static inline int rq_batch_next(rq_batch *batch, rq_unit_outcome *outcome, uint64_t deadline_ns)
{
    return rq_batch_next_sized(batch, outcome, sizeof *outcome, deadline_ns);
}

/**
 * Step through the error log, which has the failed units that have been collected, in that order,
 * until it is full. Only `on_done` and rq_batch_next() show later ones.
 * Start with a zeroed @p error. What it points to lasts as long as the batch.
 *
 *     for (rq_unit_outcome error = {0}; rq_batch_next_error(batch, &error);)
 *
 * Return: false if there is no further entry yet, or for a bad argument.
 */
static inline bool rq_batch_next_error(rq_batch *batch, rq_unit_outcome *error)
{
    return rq_batch_next_error_sized(batch, error, sizeof *error);
}

/**
 * A descriptor that is readable while a waiter would have something to do; then call
 * rq_batch_wait() or rq_batch_next() with a deadline of 0. Only poll it: the batch closes it.
 * A unit that calls this no longer counts toward its category's `total_concurrency`.
 * Return: the descriptor, or -EMFILE.
 */
RQ_API int rq_batch_fd(rq_batch *batch);

/** Take all the counts at one moment. */
static inline int rq_batch_progress_get(rq_batch *batch, rq_batch_progress *progress)
{
    return rq_batch_progress_get_sized(batch, progress, sizeof *progress);
}

/**
 * Start no more units until rq_batch_resume() or rq_shutdown(). Running ones go on. Pauses do not
 * nest.
 */
RQ_API int rq_batch_pause(rq_batch *batch);
RQ_API int rq_batch_resume(rq_batch *batch);

/** Drop the units that have not started. Return: how many were dropped, or a negative errno. */
RQ_API int64_t rq_batch_cancel_all(rq_batch *batch);

/**
 * Stop the running units, all later ones, and the tasks that they spawn; see scope.h. This is for
 * good. It drops no unit, and does not wait.
 */
RQ_API int rq_batch_ask_to_stop(rq_batch *batch);

/**
 * Trade @p batch, which nobody may be waiting on, for a random token other than 0. Its units go on
 * running, and their outcomes are kept for whoever attaches it.
 * Return: 0, -EDEADLK from its own unit or callback, or -ENOMEM.
 */
RQ_API int rq_batch_detach(rq_batch *batch, uint64_t *token);

/** Trade a token of this process for its batch, once. Return: 0, or -ENOENT and NULL. */
RQ_API int rq_batch_attach(uint64_t token, rq_batch **batch);

/**
 * Set the unit's message.
 * Threads: only the unit's own, until its function returns.
 * Return: @p status, for the unit to return.
 */
RQ_API int rq_unit_fail(rq_unit *unit, int status, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/**
 * Make a copy of @p size bytes the unit's result, or add to its output, which is held until the
 * unit's outcome is collected.
 * Threads: only the unit's own, until its function returns.
 * Return: 0, -EINVAL or -ENOMEM. After an error the unit fails even if it returns 0.
 */
RQ_API int rq_unit_set_result(rq_unit *unit, const void *result, size_t size);
RQ_API int rq_unit_write(rq_unit *unit, const void *text, size_t size);
RQ_API int rq_unit_printf(rq_unit *unit, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/**
 * The unit's index, its batch, and what `set_up` stored for its worker.
 * Threads: only the unit's own, until its function returns.
 */
RQ_API uint64_t rq_unit_index(const rq_unit *unit);
RQ_API rq_batch *rq_unit_batch(const rq_unit *unit);
RQ_API void *rq_unit_worker_state(const rq_unit *unit);

#endif
