/* latch.h - handles for tasks that belong to no queue, and following any handle without waiting. */
#ifndef RQ_QUEUE_LATCH_H
#define RQ_QUEUE_LATCH_H

#include "queue/state.h"
#include "sched/park.h"

/* It stands among a task's waiters, but is told instead of woken. */
struct rq_follower {
    struct rq_waiter waiter;
    void (*notify)(struct rq_follower *self); /* with a lock held, so it must take none */
    bool behind_caller; /* the outcome cannot come before that of rq_follow()'s caller */
};

/* Return: 1 if @follower will be told of @task's outcome, 0 if it has one, or -ESTALE. */
int rq_follow(struct rq_task *task, struct rq_follower *follower);

/* With the task's lock held: wake or tell those who were its waiters. */
void rq_release_waiters(struct rq_list *waiters, struct rq_wakes *wakes);

/* The lock that guards a task's waiters. Return: NULL, with -ESTALE's cause recorded. */
struct rq_lock *rq_lock_of(struct rq_task *task);

/* Return: a record with its owner's reference and perhaps a handle's; NULL when out of memory. */
struct rq_task *rq_latch_new(rq_qos qos, const char *name, size_t name_length, bool has_handle);

/* Return: false if it has been skipped. */
bool rq_latch_start(struct rq_task *task);

/* Give it its outcome, and give up the owner's reference. */
void rq_latch_finish(struct rq_task *task, rq_task_state outcome);

#endif
