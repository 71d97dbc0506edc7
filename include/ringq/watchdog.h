/* The watchdog reports tasks that run too long. It never interrupts one.
 *
 * Two limits watch a task, both counted from its start:
 * - Its own (rq_task_opts.watchdog_ns, else its queue's), if it has one. This is reported once, to
 *   the task's `on_overrun`, else the queue's; with neither, as the process-wide limit is.
 * - The process-wide limit, reported to the log and to the process's callback, and again each
 *   time that it passes (at most once a second). A longer own limit postpones it, so
 *   RQ_FOREVER exempts a task. A task or queue that has an `on_overrun` and no limit is told
 *   of the first such report as well.
 *
 * A report is never early. On a quiet machine it is late by at most 2 ms or 5% of the limit,
 * whichever is more; a task that ends within that margin may go unreported. Callbacks run one at
 * a time on a thread of their own, while the task goes on or after it has ended. */
#ifndef RINGQ_WATCHDOG_H
#define RINGQ_WATCHDOG_H

#include <ringq/types.h>

/** One report. It and its strings last until the callback returns. Later versions may add fields.
 */
typedef struct rq_overrun {
    const char *message;     /**< all of the below as one line, with the names escaped */
    const char *queue_name;  /**< "" if it has none */
    const char *task_name;   /**< "" if it has none */
    const char *thread_name; /**< such as "rq-default-0" */
    uint64_t queue_id;
    uint64_t task_id;
    uint64_t elapsed_ns; /**< the task has run for at least this long */
    uint64_t limit_ns;   /**< the limit that it passed */
    int thread_id;       /**< as gettid() gives it */
    rq_qos qos;          /**< the class that it is running in */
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
RQ_API void rq_watchdog_set_callback(rq_overrun_fn callback, void *context);

#endif
