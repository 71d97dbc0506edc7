/* Jobs. A job is a list of steps that share one pointer, and has a UUID by which to follow it. Its
 * steps run in order, each seeing what the earlier ones wrote, until one fails. A dispatcher runs
 * jobs side by side, and remembers how the latest ones ended. It stores nothing outside memory, but
 * a program can record each step with `on_step_done`, and resume a job with `id` and `first_step`.
 *
 * Every call that takes a dispatcher returns -EINVAL for a bad argument, and -ESTALE in a forked
 * child for a dispatcher that its parent made. Steps and callbacks may make any of these calls. */
#ifndef RINGQ_JOB_H
#define RINGQ_JOB_H

#include <ringq/task.h>
#include <ringq/types.h>
#include <ringq/watchdog.h>

#define RQ_JOB_STEPS_MAX 65535
#define RQ_JOB_KEEP_DEFAULT 10000
#define RQ_JOB_RESULT_MAX (1 << 20)

/** Sizes of text, with the final zero. */
#define RQ_JOB_ID_TEXT_SIZE 37
#define RQ_JOB_MESSAGE_SIZE 128

typedef struct rq_dispatcher rq_dispatcher;

/** The job that a step belongs to. Valid only in that step or `on_step_done`, until it returns. */
typedef struct rq_job rq_job;

/** The caller's 16 bytes, or a version 4 UUID from the kernel's random numbers. Never all zero. */
typedef struct rq_job_id {
    uint8_t bytes[16];
} rq_job_id;

/** The last four are outcomes: every accepted job reaches exactly one. */
typedef enum rq_job_state {
    RQ_JOB_UNKNOWN,   /**< not this dispatcher's, or finished so long ago that it is forgotten */
    RQ_JOB_WAITING,   /**< to start, for its delay, or for the end of a back-off */
    RQ_JOB_RUNNING,   /**< in a step */
    RQ_JOB_COMPLETED, /**< every step returned 0 */
    RQ_JOB_FAILED,    /**< a step failed with no retry left, and was not stopped */
    RQ_JOB_EXPIRED,   /**< no step had run by its expiry or its scope's deadline */
    RQ_JOB_CANCELLED, /**< by a cancel, its scope or a shutdown; if unstarted, also by a destroy */
} rq_job_state;

typedef struct rq_job_status {
    rq_job_id id;
    rq_job_state state;
    /** How many steps have succeeded: so the index of the one that runs, failed or was next. */
    unsigned step;
    unsigned failures;                 /**< how often that step has failed */
    int error;                         /**< what it returned the last time that it did; else 0 */
    char message[RQ_JOB_MESSAGE_SIZE]; /**< what it gave rq_job_fail() that time; else "" */
} rq_job_status;

/** Unlike options, this struct will not grow. */
typedef struct rq_job_step {
    const char *name; /**< for the watchdog; not copied, so it must last as long as the job */
    int (*fn)(rq_job *job, void *arg); /**< returns 0, or any other number as its error */
    unsigned retries;                  /**< how often to run it again after it fails */
    RQ_PADDING(4);
    /**
     * The pause before its first retry, during which the job does not count as running.
     * It doubles with each retry, up to `max_backoff_ns`. Each pause is lengthened at random
     * by up to a quarter, so that jobs that failed together do not return together.
     */
    uint64_t backoff_ns;
} rq_job_step;

typedef struct rq_job_opts {
    const char *name;         /**< for the watchdog; at most RQ_NAME_MAX bytes */
    const rq_job_step *steps; /**< copied */
    size_t step_count;        /**< 1 to RQ_JOB_STEPS_MAX */
    void *arg;                /**< the job's, from when it is accepted until its callbacks */
    /**
     * The two callbacks. For every accepted job each is called exactly once, in this order, after
     * the last step that ran. They run on a worker, or on the thread that cancels or destroys. By
     * then a look-up shows the outcome. @p status lasts until the callback returns. No stop
     * reaches them.
     */
    void (*on_done)(const rq_job_status *status, void *arg);
    rq_fn free_arg;
    uint64_t delay_ns;       /**< it is due this long after the submit, and never starts earlier */
    uint64_t expire_ns;      /**< it expires if it has not started this long after it was due */
    uint64_t max_backoff_ns; /**< where doubling stops; default: one minute */
    rq_priority priority;    /**< its rank among the waiting jobs */
    RQ_PADDING(4);
    /**
     * It is work of this scope until its callbacks have returned. When that stops, it ends as after
     * rq_job_cancel(), but at the scope's deadline a job that has not started expires.
     */
    rq_scope *scope;
    rq_job_id id; /**< default: a new one */
    /** The steps before this one count as done. At `step_count`, the job completes with no step. */
    size_t first_step;
    /**
     * Called after each step that returns 0, with that step's index, and before the next starts or
     * a look-up shows the step as done. If it returns anything but 0, that is the step's error, and
     * a retry runs the step again. No stop reaches it, so that a step that is done gets recorded;
     * rq_job_is_asked_to_stop() still tells of one.
     */
    int (*on_step_done)(rq_job *job, unsigned step, void *arg);
    const void *result; /**< copied: the result that the job starts with, as when it is resumed */
    size_t result_size; /**< at most RQ_JOB_RESULT_MAX */
} rq_job_opts;

typedef struct rq_dispatcher_opts {
    const char *name; /**< at most RQ_NAME_MAX bytes */
    int concurrency;  /**< how many jobs may run at once; default: rq_cpu_budget() */
    rq_qos qos;
    /** Submits are refused while this many jobs are RQ_JOB_WAITING; 0 is no limit. */
    size_t capacity;
    /**
     * Remember this many of the jobs that finished last; default: RQ_JOB_KEEP_DEFAULT. Older ones
     * are forgotten lazily, so up to a quarter more may be known. Beyond those, as many older jobs
     * that failed or expired are remembered. One of them whose outcome no `on_done`, look-up or
     * wait has seen is logged: when it is forgotten, or at a destroy, rq_shutdown() or exit.
     */
    size_t keep;
    uint64_t watchdog_ns; /**< the limit of each run of a step; see watchdog.h */
    /** The report's `task_name` is the job's id, then its name and the step's index and name. */
    rq_overrun_fn on_overrun;
    void *context;      /**< for `on_overrun` and `on_destroyed` */
    rq_fn on_destroyed; /**< called with `context` once destroyed, after every other callback */
    /** Run steps on fibers; see fiber.h. A suspended job still counts toward `concurrency`. */
    bool fibers;
    RQ_PADDING(7);
    size_t stack_size; /**< with `fibers`: of each job, up to RQ_STACK_MAX */
} rq_dispatcher_opts;

/** A job counts as running while its callbacks do. Outcomes are totals since the creation. */
typedef struct rq_dispatcher_stats {
    uint64_t waiting, running;
    uint64_t completed, failed, expired, cancelled;
} rq_dispatcher_stats;

RQ_API int rq_dispatcher_create_sized(rq_dispatcher **dispatcher, const rq_dispatcher_opts *opts,
                                      size_t opts_size);
RQ_API int rq_dispatcher_stats_get_sized(rq_dispatcher *dispatcher, rq_dispatcher_stats *stats,
                                         size_t stats_size);
RQ_API int rq_job_submit_sized(rq_dispatcher *dispatcher, const rq_job_opts *opts, size_t opts_size,
                               rq_job_id *id);
RQ_API int rq_job_submit_wait_sized(rq_dispatcher *dispatcher, const rq_job_opts *opts,
                                    size_t opts_size, rq_job_id *id, uint64_t deadline_ns);
RQ_API int rq_job_status_get_sized(rq_dispatcher *dispatcher, rq_job_id id, rq_job_status *status,
                                   size_t status_size);
RQ_API int rq_job_wait_sized(rq_dispatcher *dispatcher, rq_job_id id, rq_job_status *status,
                             size_t status_size, uint64_t deadline_ns);

/**
 * Create a dispatcher. On failure *dispatcher is NULL.
 * Return: 0
 *         -EINVAL        a bad option, or a bad RINGQ_* value in the environment
 *         -ENAMETOOLONG  the name is over RQ_NAME_MAX bytes
 *         -E2BIG         an option is set that this version of the library lacks
 *         -EPERM         the runtime would start under an identity that is not the main thread's
 *         -ESHUTDOWN     rq_shutdown() has begun
 *         -ENOMEM, -EAGAIN, -EMFILE  no memory, thread or descriptor was to be had
 */
static inline int rq_dispatcher_create(rq_dispatcher **dispatcher, const rq_dispatcher_opts *opts)
{
    return rq_dispatcher_create_sized(dispatcher, opts, sizeof *opts);
}

/**
 * Refuse new jobs, cancel those whose `delay_ns` has not passed, let all others finish, and free
 * @p dispatcher. A job that has started keeps its retries and back-offs: to end it sooner, cancel
 * it first. NULL is ignored.
 * Threads:  its steps, its callbacks and calls already waiting on it may go on using it; nothing
 *           else may.
 * Blocking: until its jobs have finished. From one of its steps or callbacks, or from any watchdog
 *           callback, it returns at once and the rest happens later.
 * Return: 0        it is freed, or will be
 *         -EAGAIN  every task of the caller's class is waiting, and no thread or stack can be had;
 *                  the rest happens later, so do not destroy it again
 */
RQ_API int rq_dispatcher_destroy(rq_dispatcher *dispatcher);

/**
 * Wait until no job is waiting or running, those submitted meanwhile included.
 * Blocking: until then or @p deadline_ns; a past deadline only polls.
 * Return: 0
 *         -ETIMEDOUT  some are unfinished; none was cancelled
 *         -EDEADLK    the caller is one of its steps or callbacks
 *         -EAGAIN     all of the caller's class is waiting, and no thread or stack can be had
 */
RQ_API int rq_dispatcher_drain(rq_dispatcher *dispatcher, uint64_t deadline_ns);

/**
 * Cancel every job that is RQ_JOB_WAITING. Their callbacks run before this returns.
 * Return: how many were dropped, or a negative errno.
 */
RQ_API int64_t rq_dispatcher_cancel_all(rq_dispatcher *dispatcher);

/**
 * Put the ids of the jobs that are waiting or running into @p ids, in no order. It holds up submits
 * and look-ups for a time that grows with the number of known jobs.
 * Return: how many there are, or a negative errno. If that is over @p count, some are missing.
 */
RQ_API int64_t rq_dispatcher_list_unfinished(rq_dispatcher *dispatcher, rq_job_id *ids,
                                             size_t count);

/** Count the jobs in each state. Each accepted job is counted exactly once. */
static inline int rq_dispatcher_stats_get(rq_dispatcher *dispatcher, rq_dispatcher_stats *stats)
{
    return rq_dispatcher_stats_get_sized(dispatcher, stats, sizeof *stats);
}

/**
 * Submit a job. Unless @p id is NULL it receives the job's id, before the job can start. After any
 * failure the id is all zero, nothing is called for the job, and `arg` stays the caller's.
 * Return: 0
 *         -EAGAIN     the dispatcher is at its capacity
 *         -EEXIST     it knows a job with that `id`, finished or not; see rq_job_forget()
 *         -EMSGSIZE   `result_size` is over RQ_JOB_RESULT_MAX
 *         -ESHUTDOWN  it is being destroyed, or rq_shutdown() has begun
 *         -EPERM      the caller is a batch's unit that runs as another user; see batch.h
 *         -ENOMEM, -ENAMETOOLONG, -E2BIG, or the error of getrandom()
 */
static inline int rq_job_submit(rq_dispatcher *dispatcher, const rq_job_opts *opts, rq_job_id *id)
{
    return rq_job_submit_sized(dispatcher, opts, sizeof *opts, id);
}

/**
 * As rq_job_submit(), but wait for room. A delay counts from when there is room.
 * Blocking: until there is room, the dispatcher is destroyed, @p deadline_ns, or a stop.
 * Return: 0
 *         -ETIMEDOUT  there was no room by the deadline, or by that of the caller's scope
 *         -ECANCELED  the caller is stopped, and would have to wait; see scope.h
 *         -EDEADLK    it is full, and the caller is one of its callbacks, or its step at a
 *                     concurrency of 1
 *         -EAGAIN     all of the caller's class is waiting, and no thread or stack can be had
 *         -EEXIST     it knows a job with that `id`, finished or not; see rq_job_forget()
 *         -EMSGSIZE   `result_size` is over RQ_JOB_RESULT_MAX
 *         -ESHUTDOWN  it is being destroyed, or rq_shutdown() has begun
 *         -EPERM      the caller is a batch's unit that runs as another user; see batch.h
 *         -ENOMEM, -ENAMETOOLONG, -E2BIG, or the error of getrandom()
 */
static inline int rq_job_submit_wait(rq_dispatcher *dispatcher, const rq_job_opts *opts,
                                     rq_job_id *id, uint64_t deadline_ns)
{
    return rq_job_submit_wait_sized(dispatcher, opts, sizeof *opts, id, deadline_ns);
}

/**
 * Find where a job is now. An outcome shows the writes of its steps to the caller.
 * Return: 0, or -ENOENT. After any failure the state is RQ_JOB_UNKNOWN.
 */
static inline int rq_job_status_get(rq_dispatcher *dispatcher, rq_job_id id, rq_job_status *status)
{
    return rq_job_status_get_sized(dispatcher, id, status, sizeof *status);
}

/**
 * Wait until a job has its outcome and its callbacks have returned. A wait that has begun gets the
 * outcome even if the job is forgotten meanwhile. Unless @p status is NULL it is filled as
 * rq_job_status_get() would, whatever the result.
 * Blocking: until then or @p deadline_ns; a past deadline only polls.
 * Return: 0           it completed
 *         -ECANCELED  it failed, expired or was cancelled; @p status says which
 *         -ETIMEDOUT  it is unfinished, and goes on
 *         -ENOENT     it is unknown
 *         -EDEADLK    it is unfinished, and the caller is its step, any step of @p dispatcher at a
 *                     concurrency of 1, or any callback of @p dispatcher's jobs
 *         -EAGAIN     all of the caller's class is waiting, and no thread or stack can be had
 */
static inline int rq_job_wait(rq_dispatcher *dispatcher, rq_job_id id, rq_job_status *status,
                              uint64_t deadline_ns)
{
    return rq_job_wait_sized(dispatcher, id, status, sizeof *status, deadline_ns);
}

/**
 * Cancel a job. That stops its running step, and the tasks that its steps spawned; see scope.h.
 * Return: 0          it was waiting; it is cancelled, and its callbacks have run
 *         -EBUSY     it is in a step, and has now been asked to stop: it will start no other step
 *                    and no retry. It ends as cancelled, unless that step is its last and succeeds
 *         -EALREADY  it has its outcome
 *         -ENOENT    it is unknown
 */
RQ_API int rq_job_cancel(rq_dispatcher *dispatcher, rq_job_id id);

/**
 * Forget a job that has its outcome, so that its id can be submitted again. Its `on_done` may.
 * Return: 0, -EBUSY if it is waiting or running, or -ENOENT.
 */
RQ_API int rq_job_forget(rq_dispatcher *dispatcher, rq_job_id id);

/**
 * Copy up to @p size bytes of a job's result: the latest that a step which succeeded has left.
 * Return: the size of the whole result, which is 0 if there is none; or -ENOENT.
 */
RQ_API int64_t rq_job_result_get(rq_dispatcher *dispatcher, rq_job_id id, void *buffer,
                                 size_t size);

/**
 * For a step: make a copy of @p size bytes the job's result, if this run of the step succeeds.
 * Return: 0, -EINVAL, -ENOMEM, or -EMSGSIZE over RQ_JOB_RESULT_MAX. After an error the step fails
 *         even if it returns 0.
 */
RQ_API int rq_job_set_result(rq_job *job, const void *result, size_t size);

/**
 * For a step: the result that this run has set, or else the job's. @p size may be NULL.
 * Return: bytes that are aligned to 16 and last until the caller returns or sets another result;
 *         NULL if there are none.
 */
RQ_API const void *rq_job_result(const rq_job *job, size_t *size);

/** For a step: its job's id; which run of the step this is, from 1; whether the job is stopped. */
RQ_API rq_job_id rq_job_id_get(const rq_job *job);
RQ_API unsigned rq_job_attempt(const rq_job *job);
RQ_API bool rq_job_is_asked_to_stop(const rq_job *job);

/**
 * For a step: `return rq_job_fail(job, -ENOENT, "no %s left", dish);` keeps a message with the
 * error. What does not fit RQ_JOB_MESSAGE_SIZE is cut off; without memory, all of it is.
 * Return: @p error.
 */
RQ_API int rq_job_fail(rq_job *job, int error, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/** For a step: if this run fails, the failure is final, whatever retries are left. */
RQ_API void rq_job_forgo_retries(rq_job *job);

/** Write @p id in lower case, as 8-4-4-4-12 digits. Return: @p text. */
RQ_API char *rq_job_id_format(rq_job_id id, char text[RQ_JOB_ID_TEXT_SIZE]);

/**
 * Read that form, in either case and with any white space around it.
 * Return: 0, or -EINVAL; then *id is all zero.
 */
RQ_API int rq_job_id_parse(const char *text, rq_job_id *id);

/** The name of a state, such as "expired"; "unknown" if it is none. */
RQ_API const char *rq_job_state_name(rq_job_state state);

#endif
