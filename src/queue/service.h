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

/* Make a delayed task due now. Any other is left as it is. */
void rq_task_hasten(rq_task *task);

/* The class of the tasks that name none. */
rq_qos rq_queue_usual_qos(const rq_queue *queue);

/* Return: 0, or the error that rq_submit() would give for these arguments themselves. */
int rq_check_submit(const rq_queue *queue, rq_fn fn, const rq_task_opts *opts);

/* As rq_submit(), but a full queue accepts the task too. For a task that submits its successor.
 * @now is 0, or the time if the caller has just read it. The delay then counts from that. */
int rq_submit_past_capacity(rq_queue *queue, rq_fn fn, void *arg, const rq_task_opts *opts,
                            rq_task **handle, uint64_t now);

/* A hierarchy with no parent queue, for a category. Of its @slots, a free one goes to the queue
 * that holds the fewest, and then to the one that has held them for the least time. It is freed
 * with rq_free(), if no queue has joined. Return: NULL when out of memory. */
struct rq_hierarchy *rq_hierarchy_new(int slots);

/* In a forked child: it has no queues any more. */
void rq_hierarchy_forget(struct rq_hierarchy *hierarchy);

/* For a new queue. Return: 0 or -ENOMEM. */
int rq_queue_join_hierarchy(rq_queue *queue, struct rq_hierarchy *hierarchy);

/* The last three are for a running task of a queue that has joined. */

/* A hint that others wait for a slot, so a task that could go on should submit its rest and end. */
bool rq_queue_should_give_way(const rq_queue *queue);

/* Let the hierarchy use the task's slot. The task must get it back before it ends. */
void rq_queue_lend_slot(rq_queue *queue);

/* Wait for a slot through @park, which works as rq_wait_in(). If that fails, or @deadline has
 * passed, take one too many. */
typedef int (*rq_park_fn)(struct rq_list *queue, struct rq_lock *lock, unsigned flags,
                          uint64_t deadline, rq_qos waker);
void rq_queue_regain_slot(rq_queue *queue, rq_park_fn park, uint64_t deadline);

#endif
