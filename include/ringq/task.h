/* A task's options, and the handle that follows it. */
#ifndef RINGQ_TASK_H
#define RINGQ_TASK_H

#include <ringq/fiber.h>
#include <ringq/types.h>
#include <ringq/watchdog.h>

/** A task's rank within a concurrent queue. A serial queue ignores it. */
typedef enum rq_priority {
    RQ_PRIORITY_IDLE = -1,
    RQ_PRIORITY_NORMAL,
    RQ_PRIORITY_HIGH,
    RQ_PRIORITY_IMMEDIATE,
} rq_priority;

/** The last three are outcomes: every accepted task reaches exactly one, and keeps it. */
typedef enum rq_task_state {
    RQ_TASK_WAITING,   /**< not started; it may be delayed */
    RQ_TASK_RUNNING,   /**< it, or its `on_drop`, is running */
    RQ_TASK_DONE,      /**< it ran */
    RQ_TASK_CANCELLED, /**< skipped, or dropped by a cancel, a destroy or a shutdown */
    RQ_TASK_EXPIRED,   /**< dropped because it had not started in time */
} rq_task_state;

typedef struct rq_task_opts {
    const char *name;     /**< at most RQ_NAME_MAX bytes; for reports and rq_queue_cancel_named() */
    rq_priority priority; /**< its rank in a concurrent queue */
    rq_qos qos;           /**< run in this class, not the queue's; its order in the queue stays */
    uint64_t delay_ns;    /**< it is due this long after the submit, and never starts earlier */
    uint64_t expire_ns;   /**< drop it if it has not started this long after it was due */
    /**
     * Called with the task's argument if the task is dropped, instead of the queue's. It runs on
     * the thread that cancels or destroys, or for an expiry on a worker, so possibly alongside a
     * task of a serial queue. It may call ringq.
     */
    rq_fn on_drop;
    uint64_t watchdog_ns;        /**< its own limit; see watchdog.h */
    rq_overrun_fn on_overrun;    /**< its own callback; see watchdog.h */
    void *context;               /**< for `on_overrun`; must last as long as the queue */
    rq_completions *completions; /**< announce its outcome there; see completions.h */
    size_t stack_size; /**< in a queue of fibers: at least this much, if more than the queue's */
    bool at_head;      /**< once due, go before every waiting task of its priority */
    RQ_PADDING(7);
    uint64_t start_limit_ns;     /**< its own limit on waiting, or RQ_FOREVER; see watchdog.h */
    rq_overrun_fn on_late_start; /**< its own callback for that, which gets `context` */
    rq_scope *scope;             /**< it is work of this scope, and stops with it; see scope.h */
    /** Its delay may be this much longer, up to about a second, to share a wake-up with others. */
    uint64_t leeway_ns;
} rq_task_opts;

/**
 * Wait until @p task has run, or has been dropped and its `on_drop` has returned. Any number of
 * threads may wait, any number of times, also after the queue is gone.
 * Blocking: until then or @p deadline_ns; a past deadline only polls. A fiber is suspended;
 *           any other task keeps its thread, and another worker runs the class's tasks meanwhile.
 * Priority: if the caller is a task of a higher class, @p task runs at the caller's priority, and
 *           so do the tasks that it waits behind or depends on. A queue's `keeps_qos` prevents it.
 * Return: 0           it ran, and its writes are visible to the caller
 *         -ECANCELED  it was dropped; rq_task_state_get() says why
 *         -ETIMEDOUT  it is still waiting or running
 *         -EDEADLK    it is the caller, or is behind the caller in a one-at-a-time queue
 *         -EAGAIN     all of the caller's class is waiting, and no thread or stack can be had
 */
RQ_API int rq_task_wait(rq_task *task, uint64_t deadline_ns);

/**
 * Drop @p task if it has not started. Its `on_drop` runs before this returns. If it was spawned,
 * its successors and a join still wait for the tasks that it depends on.
 * Return: 0          this call dropped it
 *         -EBUSY     it is running, and it and its spawned children are now stopped; see scope.h
 *         -EALREADY  it has run, or was dropped by someone else
 */
RQ_API int rq_task_cancel(rq_task *task);

/** Where @p task is now; RQ_TASK_CANCELLED for NULL. */
RQ_API rq_task_state rq_task_state_get(const rq_task *task);

/**
 * Whether @p task has been found to pass its `start_limit_ns`, so that its report has come or is on
 * its way. The answer is final by the time its function or `on_drop` is called. False for NULL.
 */
RQ_API bool rq_task_is_late(const rq_task *task);

/** The queue that @p task was submitted to, which may be gone. NULL if it was spawned, or is NULL.
 */
RQ_API rq_queue *rq_task_queue(const rq_task *task);

/** A number that no other task of the process has; it rises within one thread. 0 for NULL. */
RQ_API uint64_t rq_task_id(const rq_task *task);

/**
 * Add a reference to a handle, or give one up. Releasing neither cancels nor waits.
 * One release too many is refused and logged, as long as the handle's memory has not been reused.
 * Return: the count before the change, in which ringq has one until the outcome; 0 for NULL, or for
 *         a refused release.
 */
RQ_API unsigned rq_task_retain(rq_task *task);
RQ_API unsigned rq_task_release(rq_task *task);

/** The calling task's handle, with no reference added; NULL if it was started without one. */
RQ_API rq_task *rq_current_task(void);

/** The calling task's id, queue and class. Outside a task: 0, NULL and RQ_QOS_UNSET. */
RQ_API uint64_t rq_current_task_id(void);
RQ_API rq_queue *rq_current_queue(void);
RQ_API rq_qos rq_current_qos(void);

/**
 * Whether the caller is stopped, by its scope, a cancel, an *_ask_to_stop() call or a shutdown; see
 * scope.h. It is for code that does not wait to return early.
 */
RQ_API bool rq_current_is_asked_to_stop(void);

#endif
