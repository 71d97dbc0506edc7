/* The watchdog reports tasks that run too long. It never interrupts one.
 *
 * Two limits watch a task, both counted from its start:
 * - Its own (rq_task_opts.watchdog_ns, else its queue's), if it has one. This is reported once, to
 *   the task's `on_overrun`, else the queue's; with neither, as the process-wide limit is.
 * - The process-wide limit, reported to the log and to the process's callback, and again each
 *   time that it passes (at most once a second). A longer own limit postpones it, so
 *   RQ_FOREVER exempts a task. A task or queue that has an `on_overrun` and no limit is told
 *   of the first such report as well. Outside a serial queue, this limit leaves out a wait for a
 *   descriptor or for an item of a channel, and starts anew after it.
 *
 * A third, `start_limit_ns`, is counted from when the task is due until it starts. It is reported
 * once, to the task's `on_late_start`, else the queue's, else the log.
 *
 * Time for which the whole process was stopped does not count, though a stop can go unseen while
 * every task waits. A report is never early. On a quiet machine it is late by at most 2 ms or 5% of
 * the limit, whichever is more; a task that ends within that margin may go unreported. Callbacks
 * run one at a time on a thread of their own, while the task goes on or after it has ended. */
#ifndef RINGQ_WATCHDOG_H
#define RINGQ_WATCHDOG_H

#include <ringq/types.h>

/** What a task was found doing. */
typedef enum rq_doing {
    RQ_DOING_COMPUTING,
    RQ_DOING_BLOCKED,   /**< asleep in the kernel, outside ringq */
    RQ_DOING_SUSPENDED, /**< in one of ringq's waits, as a fiber or on its thread */
    RQ_DOING_STARVED,   /**< runnable, but lately given under a tenth of a CPU, or no worker */
    RQ_DOING_WAITING,   /**< not started; only for `on_late_start` */
    RQ_DOING_ENDED,     /**< this and the next only for callbacks that are told of ends */
    RQ_DOING_RESET,     /**< it has called rq_current_reset_limit() */
} rq_doing;

/** One report. It and its strings last until the callback returns. Later versions may add fields.
 */
typedef struct rq_overrun {
    const char *message;     /**< one line, with the names escaped and no backtrace */
    const char *queue_name;  /**< "" if it has none */
    const char *task_name;   /**< "" if it has none */
    const char *thread_name; /**< such as "rq-default-0" */
    uint64_t queue_id;
    uint64_t task_id;
    uint64_t elapsed_ns; /**< the task has run, or waited, at least this long */
    uint64_t limit_ns;   /**< the limit that it passed */
    int thread_id;       /**< as gettid() gives it */
    rq_qos qos;          /**< the class that it is running in */
    rq_doing doing;
    RQ_PADDING(4);
    const char *waits_on;      /**< a system call ("read"), a ringq wait ("a mutex"), or "" */
    rq_fn function;            /**< the task's, or NULL */
    const char *function_name; /**< its symbol; in a stripped program, its address */
    const char *backtrace;     /**< a line for each frame, or ""; see rq_watchdog_lend_signal() */
    uint64_t cpu_ns;           /**< it has used at least this much CPU time */
    uint64_t tasks_waiting;    /**< in its queue */
    bool is_asked_to_stop;     /**< it is stopped, and goes on running; see scope.h */
    RQ_PADDING(7);
} rq_overrun;

typedef void (*rq_overrun_fn)(const rq_overrun *overrun, void *context);

/**
 * Set the process-wide limit, at once and also for running tasks. RQ_FOREVER turns it off.
 * 0 restores the default: RINGQ_WATCHDOG from the environment ("500ms", "2 s", "off"), else 30 s.
 */
RQ_API void rq_watchdog_set_limit(uint64_t limit_ns);

/** The process-wide limit. The environment counts once the runtime has started. */
RQ_API uint64_t rq_watchdog_limit(void);

/**
 * Set the process's callback, or remove it with NULL.
 * Blocking: until a call of the earlier callback has returned, unless called from that callback.
 */
RQ_API void rq_watchdog_set_on_overrun(rq_overrun_fn callback, void *context);

/**
 * The same for a callback that is told when any task that was reported as running too long ends or
 * resets its limit. The log is told too, if it had the report.
 */
RQ_API void rq_watchdog_set_on_overrun_end(rq_overrun_fn callback, void *context);

/**
 * How many tasks are past a limit now, running or waiting to start: 0 in a healthy process. It is
 * one load, and does not depend on callbacks having returned.
 */
RQ_API uint64_t rq_watchdog_overdue(void);

/**
 * Let ringq handle @p signal, and send it to the thread of each task that it reports, for a
 * backtrace. Without this only suspended fibers have one. The handler restarts system calls, but
 * those that never restart, such as nanosleep() and poll(), fail with EINTR in that task.
 * Return: 0
 *         -EINVAL  it is not SIGUSR1, SIGUSR2 or a real-time signal
 *         -EBUSY   it is handled or ignored, ringq has one already, or the runtime is running
 *         -ENOMEM
 */
RQ_API int rq_watchdog_lend_signal(int signal);

/** Whether the watchdog has found the calling task past a limit. Outside a task, false. */
RQ_API bool rq_current_has_overrun(void);

/** The calling task is making progress: count its limits from now. Outside a task, nothing. */
RQ_API void rq_current_reset_limit(void);

#endif
