/* handle.h - handles that belong to no queue, and following or awaiting any handle. */
#ifndef RQ_QUEUE_HANDLE_H
#define RQ_QUEUE_HANDLE_H

#include "queue/follower.h"

#include <ringq/task.h>

/* Return: 1 if @task is unfinished, 0 if it has its outcome, or -ESTALE. */
int rq_handle_check(rq_task *task);

/* Have @follower told of @task's outcome. Return: false if it has one already. */
bool rq_follow(rq_task *task, struct rq_follower *follower);

/* Have @task's outcome end an open @wait, and boost the task unless @deadline has passed.
 * Return: 1 if @waiter has joined, 0 if the task has its outcome, -EDEADLK or -ESTALE. */
int rq_handle_join(rq_task *task, struct rq_wait *wait, struct rq_waiter *waiter,
                   uint64_t deadline);

/* For a waiter that has joined and was not claimed, once its wait has ended. */
void rq_handle_withdraw(rq_task *task, struct rq_waiter *waiter);

/* Return: a handle with its owner's reference and perhaps the program's, or NULL. */
rq_task *rq_handle_new(rq_qos qos, const char *name, size_t name_length, bool is_shared);

/* "" for NULL. */
const char *rq_handle_name(const rq_task *task);

/* Return: false if it has been skipped. */
bool rq_handle_start(rq_task *task);

/* Give it its outcome, and give up the owner's reference. */
void rq_handle_finish(rq_task *task, rq_task_state outcome);

#endif
