/* Tasks outside queues: fork-join, parallel loops and graphs.
 *
 * A spawned task is a child of the task or thread that spawns it, and runs as soon as its
 * dependences are met and a worker is free, in no promised order. A task may end before its
 * children do.
 *
 * The children and parallel loops of a task on a fiber run on fibers too. Unless a spawn has set
 * `fibers` or `stack_size`, their stacks are as large as a worker thread's.
 *
 * While a task of a higher class waits for a spawned task, that one runs at the waiter's priority.
 */
#ifndef RINGQ_SPAWN_H
#define RINGQ_SPAWN_H

#include <ringq/task.h>
#include <ringq/types.h>

/** The most dependences of one task. */
#define RQ_DEPS_MAX (1 << 20)

/**
 * An address is only a key: it is never read, has no extent, and may be NULL. Keys are shared by
 * the whole process. For each key, in order of spawning, a reader waits for the last writer, and a
 * writer for the last writer and the readers since. A key given both ways is written.
 *
 * A child that names one of its parent's keys waits only for its earlier siblings, and the parent's
 * successors wait for the child too. But a child that writes what its parent only reads must wait
 * for the parent's end. Only the parent's keys count here, not those of its own parent.
 */
typedef enum rq_dep_kind {
    RQ_DEP_READ,
    RQ_DEP_WRITE,
    RQ_DEP_TASK, /**< `on` is a handle, spawned or of a queue; any outcome, or NULL, meets it */
} rq_dep_kind;

typedef struct rq_dep {
    rq_dep_kind kind;
    RQ_PADDING(4);
    const void *on;
} rq_dep;

/** A child of a spawned task inherits the options marked (i) that it leaves at zero. */
typedef struct rq_spawn_opts {
    const rq_dep *deps;
    size_t dep_count;
    const char *name; /**< at most RQ_NAME_MAX bytes; for reports */
    rq_qos qos;       /**< default: the calling task's class, else RQ_QOS_DEFAULT */
    bool fibers;      /**< (i) a wait suspends it and holds no thread; see fiber.h */
    RQ_PADDING(3);
    size_t stack_size;    /**< (i) with `fibers`: at least this much, up to RQ_STACK_MAX / 2 */
    uint64_t delay_ns;    /**< it starts no earlier than this after the spawn */
    uint64_t watchdog_ns; /**< its own limit; see watchdog.h. RQ_FOREVER is inherited. */
    rq_fn on_drop;        /**< called instead of its function if it is dropped */
    rq_scope *scope;      /**< default: the caller's; see scope.h */
    bool thread;          /**< it runs on a thread, even if its parent is on a fiber */
    RQ_PADDING(7);
} rq_spawn_opts;

RQ_API int rq_spawn_with_sized(rq_fn fn, void *arg, const rq_spawn_opts *opts, size_t opts_size,
                               rq_task **handle);

/**
 * Spawn fn(arg) with no options: the fastest call. It starts the runtime if need be.
 * After any failure nothing is called for the task, and @p arg stays the caller's.
 * Return: 0
 *         -EINVAL     @p fn is NULL, or a RINGQ_* value in the environment is bad
 *         -EPERM      the caller is a batch's unit that runs as another user, or the runtime would
 *                     start under an identity that is not the main thread's
 *         -ESHUTDOWN  rq_shutdown() has begun. For a task: its deadline has passed.
 *         -ENOMEM, -EAGAIN, -EMFILE  no memory, or no thread or descriptor to start the runtime
 */
RQ_API int rq_spawn(rq_fn fn, void *arg);

/**
 * Spawn with options. Unless @p handle is NULL it receives a handle, as from rq_submit().
 * After any failure nothing is called for the task, and @p arg stays the caller's.
 * Return: 0
 *         -EINVAL        a bad argument or option, or a bad RINGQ_* value in the environment
 *         -ENAMETOOLONG  the name is over RQ_NAME_MAX bytes
 *         -E2BIG         an option is set that this version of the library lacks
 *         -ESTALE        a dependence names a handle from before a fork
 *         -EPERM         the caller is a batch's unit that runs as another user, or the runtime
 *                        would start under an identity that is not the main thread's
 *         -ESHUTDOWN     rq_shutdown() has begun. For a task: its deadline has passed.
 *         -ENOMEM, -EAGAIN, -EMFILE  no memory, or no thread or descriptor to start the runtime
 */
static inline int rq_spawn_with(rq_fn fn, void *arg, const rq_spawn_opts *opts, rq_task **handle)
{
    return rq_spawn_with_sized(fn, arg, opts, sizeof *opts, handle);
}

/**
 * Wait for the children that the calling task or thread has spawned, but not for theirs. With no
 * deadline, a task runs those of them that have not started, and never anything else; the watchdog
 * counts that time as the caller's.
 * A child that rq_shutdown() has dropped counts as ended.
 * Blocking: until they have ended or @p deadline_ns.
 * Return: 0           their writes are visible to the caller
 *         -ECANCELED  all have ended, but the caller is stopped and some were dropped for that
 *         -ETIMEDOUT  some are unfinished; a later join waits for them
 *         -EDEADLK    one of them waits for the caller's end, by a key, by the caller's handle, or
 *                     by that of a task behind it in a one-at-a-time queue; none is waited for
 *         -EAGAIN     all of the caller's class is waiting, and no thread or stack can be had
 */
RQ_API int rq_join(uint64_t deadline_ns);

/**
 * Call first(first_arg), and meanwhile offer second(second_arg) to other workers as a spawned task.
 * The caller runs that task afterwards if none has taken it, or if they have enough to take
 * already. So neither function may wait for the other. Both must return, and calls may nest. @p
 * first is a plain call on the caller's stack, and @p second gets another stack when that runs low.
 * A stop or a shutdown shows in both functions, which are called all the same.
 * Blocking: until both have returned. It does not wait for the caller's other children.
 * Return: 0, or an error of rq_spawn(), after which neither has been called. Only one of the
 *         program's threads gets -ESHUTDOWN.
 *         -ESTALE     the caller is a child process that @p first has forked
 */
RQ_API int rq_fork_join(rq_fn first, void *first_arg, rq_fn second, void *second_arg);

/**
 * Wait until a task spawned now with these dependences could start. Later tasks with the same keys
 * are ordered behind the wait as they would be behind that task, even if the wait fails.
 * Blocking: until then or @p deadline_ns.
 * Return: 0           the writes of the tasks that it waited for are visible to the caller
 *         -ETIMEDOUT  some of them are unfinished
 *         -EDEADLK    one of the dependences cannot be met before the caller ends
 *         -EAGAIN     all of the caller's class is waiting, and no thread or stack can be had
 *         -ESTALE     a dependence names a handle from before a fork
 *         -ESHUTDOWN  rq_shutdown() has begun, and refuses new work
 *         -EINVAL, -ENOMEM, or the error that kept the runtime from starting
 */
RQ_API int rq_wait_for(const rq_dep *deps, size_t dep_count, uint64_t deadline_ns);

/**
 * Have a spawned task's `on_drop` run instead of its function. That happens when the task would
 * have started: once its delay and dependences are met. Its outcome is then RQ_TASK_CANCELLED.
 * Return: 0, -EBUSY if it is running, -EALREADY if it has ended or been skipped, or -EINVAL if it
 *         is a queue's.
 */
RQ_API int rq_task_skip(rq_task *task);

/**
 * Move the calling task to another class for the rest of its run.
 * Blocking: until a worker of that class takes it up.
 * Return: 0, -EINVAL, -ENOMEM, or -ENOTSUP unless the caller is a spawned task on a fiber.
 */
RQ_API int rq_current_set_qos(rq_qos qos);

typedef void (*rq_range_fn)(size_t begin, size_t end, void *arg);

/**
 * Call @p fn on disjoint parts that together make up [@p begin, @p end), in parallel, in the
 * calling task's class. No part but the last is shorter than @p grain; 0 is 1. Loops may nest.
 * A stop shows in @p fn, which is called for every part all the same.
 * Blocking: until all have returned. It does not wait for the caller's other children.
 * Return: 0; after any other result @p fn has not been called
 *         -EPERM      the caller is a batch's unit that runs as another user; see batch.h
 *         -ESHUTDOWN  rq_shutdown() has begun, and the caller is one of the program's threads
 *         -EINVAL, -ENOMEM, or the error that kept the runtime from starting
 */
RQ_API int rq_parallel_for(size_t begin, size_t end, size_t grain, rq_range_fn fn, void *arg);

#endif
