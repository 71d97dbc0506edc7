/* handle.c - a record with no queue has a lock of its own. It goes from READY, perhaps by SKIPPED,
 * to TAKEN at its turn, or before that to GIVEN_BACK by a cancel. */
#include "queue/handle.h"

#include "queue/member.h"
#include "queue/record.h"
#include "queue/schedule.h"
#include "sched/task/context.h"

#include <ringq/spawn.h>

int rq_handle_check(rq_task *task)
{
    return is_settled(rq_load_acquire(&task->status)) ? 0 : rq_lock_of(task) ? 1 : -ESTALE;
}

bool rq_handle_has_outcome(const rq_task *task)
{
    return outcome_of(task);
}

/* Return: the task's queue, if it is only its running tasks that keep the task from starting. */
static const void *queue_ahead(const void *object)
{
    const struct rq_task *task = object;
    const rq_queue *queue = task->queue;
    bool is_behind = queue && state_of(task) == READY &&
                     rq_read_once(&queue->started) >= rq_read_once(&queue->concurrency);
    return is_behind ? queue : NULL;
}

static const void *slot_ahead(const void *object)
{
    const struct rq_task *task = object;
    return task->queue && state_of(task) == READY ? topmost_serial(peek_member(task->queue)) : NULL;
}

/* With the task's lock held, which it releases. Without a boost, a waiter of class @qos would wait
 * for a worker that anyone can preempt. */
static void boost_and_unlock(rq_task *task, struct rq_lock *lock, rq_qos qos)
{
    rq_queue *queue = task->queue;
    if (queue && is_worth_boosting(queue, qos)) {
        lock_tail(queue);
        rq_boost(queue, task, qos);
        rq_queue_unlock(queue);
    } else {
        rq_unlock(lock);
    }
}

/* With the task's lock held: the lowest class that the task, or one ahead of it, may run in. */
static rq_qos lowest_class_for(const rq_task *task)
{
    return task->queue ? lowest_class_in(task->queue) : task->qos;
}

bool rq_follow(rq_task *task, struct rq_follower *follower)
{
    if (rq_handle_check(task) <= 0)
        return false;
    struct rq_lock *lock = rq_lock_of(task);
    rq_lock(lock);
    if (!rq_handle_check(task)) {
        rq_unlock(lock);
        return false;
    }
    rq_qos qos = follower->qos;
    bool lends = qos > lowest_class_for(task) && !(task->queue && task->queue->keeps_qos);
    follower->waiter.strand = NULL;
    follower->is_behind_caller = rq_is_behind_caller(task);
    follower->loan = lends ? rq_standing_loan_begin(task, queue_ahead(task), qos) : NULL;
    rq_list_append(&task->waiters, &follower->waiter.link);
    boost_and_unlock(task, lock, qos);
    if (lends)
        rq_supervisor_alert();
    return true;
}

void rq_handle_try_each_follower(rq_task *task, void (*visit)(struct rq_follower *, void *),
                                 void *context)
{
    if (!rq_try_lock(&task->own.lock))
        return;
    int left = 64;
    for (struct rq_link *link = task->waiters.first; link && left--; link = link->next)
        if (!rq_waiter_of(link)->strand)
            visit(rq_container_of(link, struct rq_follower, waiter.link), context);
    rq_unlock(&task->own.lock);
}

int rq_handle_join(rq_task *task, struct rq_wait *wait, struct rq_waiter *waiter,
                   struct rq_awaited *awaited, uint64_t deadline)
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
    *awaited = (struct rq_awaited){.kind = RQ_AWAITS_TASK,
                                   .object = task,
                                   .queue_ahead = queue_ahead,
                                   .slot_ahead = slot_ahead,
                                   .lowest_qos = (uint8_t)lowest_class_for(task),
                                   .keeps_qos = queue && queue->keeps_qos};
    rq_wait_blame(wait, awaited);
    rq_qos qos = rq_has_passed(deadline) || !rq_current_qos() ? RQ_QOS_UNSET : awaited->qos;
    bool boosts = queue && is_worth_boosting(queue, qos);
    awaited->is_boosted = boosts && state_of(task) != TAKEN && !queue_ahead(task);
    wait->waker = rq_max(task->qos, boosts ? qos : task->boost);
    boost_and_unlock(task, lock, qos);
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

void rq_handle_set_drop(rq_task *task, rq_fn on_drop, void *arg, rq_scope *scope)
{
    task->on_drop = on_drop;
    task->post.arg = arg;
    task->scope = scope;
}

struct rq_stop_source *rq_handle_stop_source(rq_task *task)
{
    return task && task->has_handle ? &task->stop : NULL;
}

/* Move a task that waits for its turn to @next. These exchanges pair with each other and with that
 * of rq_task_skip(). Return: its state before. */
static enum task_state take(rq_task *task, enum task_state next)
{
    uint8_t state = READY;
    while (!atomic_compare_exchange_strong(&task->state, &state, next) && state == SKIPPED) {
    }
    return state;
}

/* Wait until a change of the status of a task with no queue makes @is_over true. */
static int await_status(rq_task *task, bool (*is_over)(unsigned status), unsigned flags,
                        uint64_t deadline)
{
    int err = 0;
    rq_lock(&task->own.lock);
    while (!err && !is_over(rq_load_acquire(&task->status)))
        err = rq_wait_in(&task->waiters, &task->own.lock,
                         (struct rq_wait){.what = "another task", .flags = flags}, deadline);
    rq_unlock(&task->own.lock);
    return err;
}

static bool has_outcome(unsigned status)
{
    return status % HOLDS_PLACE;
}

enum rq_turn rq_handle_start(rq_task *task)
{
    enum task_state before = take(task, TAKEN);
    return before == READY ? RQ_TURN_RUNS : before == SKIPPED ? RQ_TURN_DROPS : RQ_TURN_IS_TAKEN;
}

void rq_handle_await_cancel(void *task)
{
    await_status(task, has_outcome, 0, RQ_FOREVER);
}

int rq_handle_await_settled(rq_task *task, uint64_t deadline)
{
    int err = rq_handle_check(task);
    return err > 0 ? await_status(task, is_settled, RQ_WAIT_MAY_FAIL, deadline) : err;
}

int rq_handle_cancel(rq_task *task)
{
    enum task_state before = take(task, GIVEN_BACK);
    if (before != READY && before != SKIPPED)
        return before == TAKEN && !outcome_of(task) ? -EBUSY : -EALREADY;
    rq_task_retain(task); /* `on_drop` may release the caller's reference */
    struct rq_context context;
    rq_context_enter_callback(&context, NULL);
    context.handle = task;
    context.counts_in = task->scope;
    if (task->on_drop)
        task->on_drop(task->post.arg);
    rq_context_leave(&context);

    struct rq_wakes wakes = {0};
    rq_lock(&task->own.lock);
    atomic_fetch_add(&task->status, RQ_TASK_CANCELLED | HOLDS_PLACE);
    rq_list_each (link, &task->waiters)
        if (rq_waiter_of(link)->strand)
            rq_waiter_claim(rq_waiter_of(link), &task->waiters, &wakes);
    rq_unlock(&task->own.lock);
    rq_wake(&wakes);
    rq_stop_source_ask(&task->stop); /* which ends its delay */
    rq_task_release(task);
    return 0;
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
    unsigned change = outcome_of(task) ? -(unsigned)HOLDS_PLACE : outcome;
    bool last = atomic_fetch_add(&task->status, change - ONE_REFERENCE) / ONE_REFERENCE == 1;
    rq_release_waiters(task, &deferred);
    rq_unlock(&task->own.lock);
    rq_tell_waiters(&deferred);
    if (last) {
        rq_stop_source_end(&task->stop);
        rq_free(task);
    }
}

rq_task *rq_current_task(void)
{
    struct rq_context *context = rq_task_context(rq_current_strand());
    return context && context->handle && context->handle->has_handle ? context->handle : NULL;
}
