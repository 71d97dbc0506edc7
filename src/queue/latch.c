/* latch.c - a record with no queue has a lock of its own, and goes from READY or SKIPPED to TAKEN.
 */
#include "queue/latch.h"

#include "queue/record.h"
#include "queue/scope.h"

#include <limits.h>
#include <ringq/spawn.h>
#include <string.h>

#define FOLLOWS UINT_MAX /* no state that park.c gives a waiter */

struct rq_lock *rq_lock_of(struct rq_task *task)
{
    if (task->queue)
        return rq_queue_check(task->queue) ? NULL : &task->queue->lock;
    if (task->latch.generation == rq_runtime.generation)
        return &task->latch.lock;
    rq_set_error("the task belongs to the process that forked this one");
    return NULL;
}

int rq_follow(struct rq_task *task, struct rq_follower *follower)
{
    if (rq_task_outcome(task))
        return 0;
    struct rq_lock *lock = rq_lock_of(task);
    if (!lock)
        return -ESTALE;
    rq_store_relaxed(&follower->waiter.state, FOLLOWS);
    rq_lock(lock);
    bool follows = !rq_task_outcome(task);
    if (follows) {
        rq_list_append(&task->waiters, &follower->waiter.link);
        follower->behind_caller = rq_is_behind_caller(task);
    }
    rq_unlock(lock);
    return follows;
}

void rq_release_waiters(struct rq_list *waiters, struct rq_wakes *wakes)
{
    rq_list_each (link, waiters) {
        struct rq_waiter *waiter = rq_waiter_of(link);
        if (rq_load_relaxed(&waiter->state) != FOLLOWS) {
            rq_pick(waiter, waiters, wakes);
            continue;
        }
        struct rq_follower *follower = rq_container_of(waiter, struct rq_follower, waiter);
        rq_list_remove(waiters, link);
        follower->notify(follower);
    }
}

struct rq_task *rq_latch_new(rq_qos qos, const char *name, size_t name_length, bool has_handle)
{
    struct rq_task *task = rq_alloc(sizeof *task + (name_length ? name_length + 1 : 0));
    if (!task)
        return NULL;
    *task = (struct rq_task){.latch = {.generation = rq_runtime.generation},
                             .id = rq_new_task_id(),
                             .life = RQ_REFERENCE * (1 + has_handle),
                             .place = RQ_READY,
                             .qos = qos,
                             .has_name = name_length > 0};
    if (name_length)
        memcpy(task->annex, name, name_length + 1);
    return task;
}

bool rq_latch_start(struct rq_task *task)
{
    return atomic_exchange(&task->place, RQ_TAKEN) == RQ_READY; /* pairs with rq_task_skip() */
}

int rq_task_skip(rq_task *task)
{
    if (!task || task->queue)
        return rq_fail(EINVAL,
                       task ? "a queue's task is cancelled, not skipped" : "the task is NULL");
    uint8_t place = RQ_READY;
    if (atomic_compare_exchange_strong(&task->place, &place, RQ_SKIPPED))
        return 0;
    if (place == RQ_TAKEN && !rq_task_outcome(task))
        return rq_fail(EBUSY, "the task has started");
    return rq_fail(EALREADY, "the task has ended, or has been skipped");
}

void rq_latch_finish(struct rq_task *task, rq_task_state outcome)
{
    /* The lock is in the record, so the record must outlive the unlock; yet whoever sees the
     * outcome must see the reference gone. So the last release waits for the lock; see
     * rq_record_free(). */
    struct rq_wakes wakes = {0};
    rq_lock(&task->latch.lock);
    bool last = atomic_fetch_add(&task->life, outcome - RQ_REFERENCE) == RQ_REFERENCE;
    rq_release_waiters(&task->waiters, &wakes);
    rq_unlock(&task->latch.lock);
    rq_wake(&wakes);
    if (last)
        rq_free(task);
}
