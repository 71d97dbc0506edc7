/* handle.c - a record with no queue has a lock of its own, and goes from READY or SKIPPED to TAKEN.
 */
#include "queue/handle.h"

#include "queue/record.h"
#include "queue/schedule.h"

#include <ringq/spawn.h>

int rq_handle_check(rq_task *task)
{
    return outcome_of(task) ? 0 : rq_lock_of(task) ? 1 : -ESTALE;
}

bool rq_follow(rq_task *task, struct rq_follower *follower)
{
    struct rq_lock *lock = outcome_of(task) ? NULL : rq_lock_of(task);
    if (!lock)
        return false;
    rq_lock(lock);
    bool follows = !outcome_of(task);
    if (follows) {
        follower->waiter.strand = NULL;
        follower->is_behind_caller = rq_is_behind_caller(task);
        rq_list_append(&task->waiters, &follower->waiter.link);
    }
    rq_unlock(lock);
    return follows;
}

int rq_handle_join(rq_task *task, struct rq_wait *wait, struct rq_waiter *waiter, uint64_t deadline)
{
    rq_queue *queue = task->queue;
    struct rq_lock *lock = rq_lock_of(task);
    if (!lock)
        return -ESTALE;
    rq_lock(lock);
    bool finished = outcome_of(task);
    if (finished || rq_is_behind_caller(task)) {
        rq_unlock(lock);
        return finished ? 0 : rq_fail(EDEADLK, "the task cannot finish before the caller does");
    }

    rq_wait_join(wait, waiter, &task->waiters);
    /* Without a boost, the caller would wait for a worker that anyone can preempt. */
    bool boosts = queue && is_worth_boosting(queue, rq_current_qos()) && !rq_has_passed(deadline);
    wait->waker = rq_max(task->qos, boosts ? wait->strand->qos : task->boost);
    if (boosts) {
        lock_tail(queue);
        rq_boost(queue, task, wait->strand->qos);
        rq_queue_unlock(queue);
    } else {
        rq_unlock(lock);
    }
    return 1;
}

void rq_handle_withdraw(rq_task *task, struct rq_waiter *waiter)
{
    struct rq_lock *lock = rq_lock_of(task);
    rq_lock(lock);
    rq_list_remove(&task->waiters, &waiter->link);
    rq_unlock(lock);
}

rq_task *rq_handle_new(rq_qos qos, const char *name, size_t name_length, bool is_shared)
{
    struct rq_task *task =
        rq_record_new(NULL, (struct rq_post){0}, &(rq_task_opts){.name = name, .qos = qos},
                      name_length, is_shared);
    if (task) {
        rq_store_relaxed(&task->own.lock.held, 0);
        task->own.generation = rq_runtime.generation;
        rq_store_relaxed(&task->state, READY);
    }
    return task;
}

const char *rq_handle_name(const rq_task *task)
{
    return name_of(task);
}

bool rq_handle_start(rq_task *task)
{
    return atomic_exchange(&task->state, TAKEN) == READY; /* pairs with rq_task_skip() */
}

int rq_task_skip(rq_task *task)
{
    if (!task || task->queue)
        return rq_fail(EINVAL,
                       task ? "a queue's task is cancelled, not skipped" : "the task is NULL");
    uint8_t state = READY;
    if (atomic_compare_exchange_strong(&task->state, &state, SKIPPED))
        return 0;
    if (state == TAKEN && !outcome_of(task))
        return rq_fail(EBUSY, "the task has started");
    return rq_fail(EALREADY, "the task has ended, or has been skipped");
}

/* The lock is in the record, so the record must outlive the unlock; yet whoever sees the outcome
 * must see the reference gone. So the last release waits for the lock; see rq_record_free(). */
void rq_handle_finish(rq_task *task, rq_task_state outcome)
{
    struct deferred deferred = {0};
    rq_lock(&task->own.lock);
    rq_assert(!outcome_of(task));
    bool last = atomic_fetch_add(&task->status, outcome - ONE_REFERENCE) == ONE_REFERENCE;
    rq_release_waiters(task, &deferred);
    rq_unlock(&task->own.lock);
    rq_tell_waiters(&deferred);
    if (last)
        rq_free(task);
}
