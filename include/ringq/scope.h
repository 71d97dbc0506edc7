/* Scopes: work that can be stopped together, and that shares a deadline.
 *
 * A task is stopped once its scope is cancelled or passes its deadline, and by rq_task_cancel(),
 * rq_job_cancel() and the *_ask_to_stop() calls. A stop is for good. It interrupts no code: it ends
 * waits, and shows in rq_current_is_asked_to_stop().
 *
 * These fail at once in a stopped task, with nothing consumed: I/O, sleeps, channels, rq_select(),
 * and condition and semaphore waits that have a deadline. So does a submit that must wait for room.
 * They give -ETIMEDOUT for a scope's deadline, and otherwise -ECANCELED; after both, the same one.
 * A stop never ends the waits that protect memory: locks, joins, drains, destroys, waits for a
 * task, batch, job, scope or wait group, and condition and semaphore waits until RQ_FOREVER.
 *
 * Spawned tasks, parallel loops and child processes stop with the task that made them. Posts,
 * submits, timers, sources, batches and jobs are in a scope only if their options name it. Work
 * that has not started when its scope stops is dropped through its `on_drop`. Callbacks such as
 * that run outside any scope. */
#ifndef RINGQ_SCOPE_H
#define RINGQ_SCOPE_H

#include <ringq/types.h>

/** The most scopes that may lie one within another. */
#define RQ_SCOPE_DEPTH_MAX 256

typedef struct rq_scope_opts {
    const char *name;        /**< at most RQ_NAME_MAX bytes; for rq_last_error() */
    uint64_t deadline_ns;    /**< it stops at this time, such as rq_after(RQ_SEC(2)); 0 for none */
    bool detached;           /**< the caller's stop and deadline do not reach it: for cleaning up */
    bool cancel_on_shutdown; /**< rq_shutdown() cancels it first of all: for accept loops */
    RQ_PADDING(6);
} rq_scope_opts;

RQ_API int rq_scope_create_sized(rq_scope **scope, const rq_scope_opts *opts, size_t opts_size);

/**
 * Make a scope within the caller's: it stops when the caller is stopped, and its work counts as
 * that of the caller's scope too. It may outlast the caller.
 * Return: 0, -EINVAL, -ENAMETOOLONG, -ENOMEM, or -ELOOP past RQ_SCOPE_DEPTH_MAX.
 */
static inline int rq_scope_create(rq_scope **scope, const rq_scope_opts *opts)
{
    return rq_scope_create_sized(scope, opts, sizeof *opts);
}

/**
 * Call fn(arg) here and now, inside @p scope, even if that has stopped. Unless @p scope is
 * detached, whatever stops the caller stops @p fn too. Like a task's function, @p fn must return:
 * no C++ exception, longjmp() or end of the thread may leave it.
 * Blocking: as @p fn.
 * Return: 0 once @p fn has returned; or -EINVAL, -ESTALE or -ENOMEM, and it has not been called.
 */
RQ_API int rq_scope_run(rq_scope *scope, rq_fn fn, void *arg);

/**
 * Stop @p scope and those within it. The `on_drop` of their tasks that wait in queues runs on the
 * caller's thread. It does not wait for running work, and may be repeated.
 */
RQ_API int rq_scope_cancel(rq_scope *scope);

/**
 * Wait until all the work of @p scope, and of those within it, has an outcome, and no thread is in
 * rq_scope_run() for them. The writes of that work are then visible to the caller.
 * Blocking: until then or @p deadline_ns.
 * Return: 0, -ETIMEDOUT, or -EDEADLK if the caller is part of that work.
 */
RQ_API int rq_scope_wait(rq_scope *scope, uint64_t deadline_ns);

/**
 * Cancel @p scope, wait for its work, and free it. Its work may go on using @p scope until it ends.
 * Called from that work, it does not wait, and the scope is freed later. NULL is ignored.
 * Tasks that are dropped together go by the depth of their scopes, the deepest first. So an
 * `on_drop` must not destroy a later one's scope, unless that holds its own task too.
 * Blocking: until all the work of @p scope, and of those within it, has an outcome.
 */
RQ_API int rq_scope_destroy(rq_scope *scope);

/**
 * The scope that nothing stops, not even rq_shutdown(). It is detached, and is for rq_scope_run()
 * and for `scope` options. It cannot be cancelled, waited for or destroyed.
 */
RQ_API rq_scope *rq_scope_never(void);

#endif
