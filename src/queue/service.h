/* service.h - what batches, jobs and timers need from a queue beyond its public calls.
 * Call these with no lock held. */
#ifndef RQ_QUEUE_SERVICE_H
#define RQ_QUEUE_SERVICE_H

#include "sched/task/stop.h"

#include <ringq/queue.h>

/* A pin stands for started work that is not a task at the moment. The queue's destruction and the
 * drain of a shutdown both wait for it. The queue may be gone when rq_queue_unpin() returns. */
void rq_queue_pin(rq_queue *queue);
void rq_queue_unpin(rq_queue *queue);

/* Whether @queue refuses tasks for good. This takes no lock, so the caller may hold one. */
bool rq_queue_is_closed(const rq_queue *queue);

/* For a context's .stops_of. The queue's stop spares the work of rq_scope_never(). */
struct rq_stops rq_stops_on(rq_queue *queue, struct rq_stop_source *own, rq_scope *scope);

/* Whether a wait for all of @queue's tasks and callbacks would be a wait for the caller itself. */
bool rq_queue_depends_on_caller(const rq_queue *queue);

/* As rq_queue_destroy(), but it never waits: the queue is freed when its last task has ended. */
void rq_queue_destroy_later(rq_queue *queue);

/* Call @visit with the context of each queue that has this @on_destroyed, which meanwhile is not
 * called. */
void rq_queues_each_context(rq_fn on_destroyed, rq_fn visit);

/* Drop the tasks named @name that are not due yet. */
void rq_queue_cancel_delayed(rq_queue *queue, const char *name);

/* As rq_submit(), but a full queue accepts the task too. For a task that submits its successor. */
int rq_submit_past_capacity(rq_queue *queue, rq_fn fn, void *arg, const rq_task_opts *opts,
                            rq_task **handle);

#endif
