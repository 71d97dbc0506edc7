/* handle.h - handles that belong to no queue, and following or awaiting any handle. */
#ifndef RQ_QUEUE_HANDLE_H
#define RQ_QUEUE_HANDLE_H

#include "queue/follower.h"
#include "sched/task/stop.h"

#include <ringq/task.h>

/* Return: 1 if a successor of @task must wait, 0 if not, or -ESTALE. */
int rq_handle_check(rq_task *task);

/* A cancelled spawn has one before it stops holding up its successors. */
bool rq_handle_has_outcome(const rq_task *task);

/* Have @follower told of @task's outcome. Return: false if it has one already. */
bool rq_follow(rq_task *task, struct rq_follower *follower);

/* Call @visit for the first few followers of a task with no queue, unless its lock is held. */
void rq_handle_try_each_follower(rq_task *task, void (*visit)(struct rq_follower *, void *),
                                 void *context);

/* Have @task's outcome end an open @wait, and lend the task the caller's class unless @deadline has
 * passed. It fills in @awaited, which must last as long as the wait.
 * Return: 1 if @waiter has joined, 0 if the task has its outcome, -EDEADLK or -ESTALE. */
int rq_handle_join(rq_task *task, struct rq_wait *wait, struct rq_waiter *waiter,
                   struct rq_awaited *awaited, uint64_t deadline);

/* For a waiter that has joined and was not claimed, once its wait has ended. */
void rq_handle_withdraw(rq_task *task, struct rq_waiter *waiter);

/* Return: a handle with its owner's reference and perhaps the program's, or NULL. */
rq_task *rq_handle_new(rq_qos qos, const char *name, size_t name_length, bool is_shared);

/* "" for NULL. */
const char *rq_handle_name(const rq_task *task);

/* Before it is shared: what rq_task_cancel() is to call, and the scope that the task counts in. */
void rq_handle_set_drop(rq_task *task, rq_fn on_drop, void *arg, rq_scope *scope);

/* Return: what rq_task_cancel() sets, or NULL for no handle or one that only holds a name. */
struct rq_stop_source *rq_handle_stop_source(rq_task *task);

/* The turn of a spawned task has come. */
enum rq_turn {
    RQ_TURN_RUNS,
    RQ_TURN_DROPS,
    RQ_TURN_IS_TAKEN /* a canceller calls its `on_drop`; rq_handle_await_cancel() waits for that */
};

enum rq_turn rq_handle_start(rq_task *task);
void rq_handle_await_cancel(void *task);

/* rq_task_cancel() for a handle with no queue. Return: 0, -EBUSY or -EALREADY. */
int rq_handle_cancel(rq_task *task);

/* Wait until @task, which has its outcome, holds up no successor. Return: as rq_wait_sleep(). */
int rq_handle_await_settled(rq_task *task, uint64_t deadline);

/* Give it its outcome unless it has one, and give up the owner's reference. */
void rq_handle_finish(rq_task *task, rq_task_state outcome);

#endif
