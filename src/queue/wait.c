/* wait.c - asks after or waits for one task, or waits for all that a queue has. */
#include "queue/wait.h"

#include "queue/latch.h"
#include "queue/order.h"
#include "queue/outcome.h"
#include "queue/scope.h"

bool rq_task_is_late(const rq_task *task)
{
    return task && (rq_load_acquire(&task->life) & RQ_LATE); /* pairs with describe_late() */
}

rq_task_state rq_task_state_get(const rq_task *task)
{
    if (!task)
        return RQ_TASK_CANCELLED;
    rq_queue *queue = task->queue;
    if (rq_load_relaxed(&task->place) == RQ_READY && queue && queue->eager &&
        queue->tail.generation == rq_runtime.generation) {
        struct rq_effects effects;
        rq_lock_both(queue, &effects);
        rq_claim(queue);
        rq_settle(queue, &effects);
    }
    rq_task_state outcome = rq_task_outcome(task);
    if (outcome)
        return outcome;
    return rq_load_relaxed(&task->place) == RQ_TAKEN ? RQ_TASK_RUNNING : RQ_TASK_WAITING;
}

/* A waiting task lends its class, or it would wait for a worker that anyone can preempt. */
static void lend_class(rq_queue *queue, struct rq_task *task)
{
    rq_qos qos = rq_current_qos();
    if (!rq_class_is_worth_lending(queue, qos))
        return;
    struct rq_effects effects;
    rq_effects_init(&effects);
    rq_lock_tail(queue);
    rq_boost(queue, task, qos);
    rq_settle_keeping_head(queue, &effects);
}

/* Return: 0 once @task has its outcome. */
static int await_outcome(struct rq_task *task, uint64_t deadline)
{
    rq_queue *queue = task->queue;
    struct rq_lock *lock = rq_lock_of(task);
    if (!lock)
        return -ESTALE;
    rq_lock(lock);
    bool finished = rq_task_outcome(task);
    if (finished || rq_is_behind_caller(task)) {
        rq_unlock(lock);
        return finished ? 0 : rq_fail(EDEADLK, "the task cannot finish before the caller does");
    }
    if (queue && !rq_has_passed(deadline))
        lend_class(queue, task);
    rq_label_wait("another task");
    return rq_park(&(struct rq_waiter){0}, &task->waiters, lock, deadline,
                   rq_max(task->qos, task->boost));
}

int rq_task_wait(rq_task *task, uint64_t deadline_ns)
{
    if (!task)
        return rq_fail(EINVAL, "the task is NULL");
    int err = rq_task_outcome(task) ? 0 : await_outcome(task, deadline_ns);
    if (err || rq_task_outcome(task) == RQ_TASK_DONE)
        return err;
    return rq_fail(ECANCELED, rq_task_outcome(task) == RQ_TASK_EXPIRED
                                  ? "the task expired before it could start"
                                  : "the task was cancelled");
}

int rq_queue_check_may_drain(const rq_queue *queue)
{
    int err = rq_queue_check(queue);
    if (!err && rq_is_within(queue))
        return rq_fail(EDEADLK, "a queue cannot be drained from its own task or on_drop");
    return err;
}

int rq_settle_and_drain(rq_queue *queue, struct rq_effects *effects, uint64_t deadline)
{
    struct rq_drainer drainer = {.ends = {[RQ_BY_HEAD] = queue->records_submitted,
                                          [RQ_BY_FIFO] = rq_load_relaxed(&queue->tail.fifo.pushed),
                                          [RQ_BY_ARRIVAL] = rq_load_relaxed(&queue->arrived)},
                                 .remaining =
                                     rq_waiting_count(queue) + queue->started + queue->dropping};
    if (!drainer.remaining) {
        rq_settle(queue, effects);
        return 0;
    }
    rq_queue_hold(queue);
    rq_label_wait("a queue to drain");
    int err = rq_settle_and_park(queue, effects, &drainer.waiter, &queue->drainers, deadline);
    rq_queue_let_go(queue);
    return err;
}

int rq_queue_drain(rq_queue *queue, uint64_t deadline_ns)
{
    int err = rq_queue_check_may_drain(queue);
    if (err)
        return err;
    struct rq_effects effects;
    rq_lock_both(queue, &effects);
    return rq_settle_and_drain(queue, &effects, deadline_ns);
}
