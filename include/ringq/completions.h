/* Completions bring tasks' outcomes into a program's own event loop: name a set in
 * rq_task_opts.completions, poll its descriptor, and collect in batches. */
#ifndef RINGQ_COMPLETIONS_H
#define RINGQ_COMPLETIONS_H

#include <ringq/task.h>
#include <ringq/types.h>

typedef struct rq_completion {
    void *arg; /**< the task's argument; a dropped task's `on_drop` has already had it */
    uint64_t task_id;
    rq_task_state outcome; /**< RQ_TASK_DONE, RQ_TASK_CANCELLED or RQ_TASK_EXPIRED */
    RQ_PADDING(4);
} rq_completion;

/** Create a set. Any number of queues may feed it. Return: 0, -EINVAL, -ENOMEM or -EMFILE. */
RQ_API int rq_completions_create(rq_completions **completions);

/**
 * Give up a set, with whatever is uncollected. Unfinished tasks that name it are not affected,
 * and its descriptor closes after the last of them. NULL is ignored.
 */
RQ_API void rq_completions_destroy(rq_completions *completions);

/**
 * The set's descriptor is readable while there is something to collect, and now and then when
 * there is not. Only poll it: do not read, write or close it.
 * Return: the descriptor, or -EINVAL.
 */
RQ_API int rq_completions_fd(const rq_completions *completions);

/**
 * Take up to @p max outcomes, oldest first. If some are left, the descriptor signals again, so
 * edge-triggered polling works too.
 * Return: how many were stored in @p outcomes, which may be 0; or -EINVAL.
 */
RQ_API int rq_completions_collect(rq_completions *completions, rq_completion *outcomes, int max);

#endif
