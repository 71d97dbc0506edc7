/* record.h - makes and frees the record of a task that has options or a handle. */
#ifndef RQ_QUEUE_RECORD_H
#define RQ_QUEUE_RECORD_H

#include "queue/internal.h"

/* @opts have been checked, and @queue is NULL for a spawned task. Return: a record with its owner's
 * reference and perhaps a handle's, or NULL when out of memory. */
struct rq_task *rq_record_new(rq_queue *queue, struct rq_post post, const rq_task_opts *opts,
                              size_t name_length, bool has_handle);

void rq_record_free(struct rq_task *task);

/* The lock that guards a task's waiters. Return: NULL, with -ESTALE's cause recorded. */
struct rq_lock *rq_lock_of(struct rq_task *task);

/* With that lock held: whether an unfinished @task can get its outcome only after the caller. */
bool rq_is_behind_caller(const struct rq_task *task);

/* With that lock held, as the task gets its outcome; and after it has been released. */
void rq_release_waiters(struct rq_task *task, struct deferred *deferred);
void rq_tell_waiters(struct deferred *deferred);

/* Whether the caller holds the only slot of @queue. */
static inline bool holds_only_slot(const rq_queue *queue)
{
    return queue->concurrency <= 1 && rq_current_queue() == queue;
}

#endif
