/* wait.c - asks after or waits for one task, or waits for all that a queue has. */
#include "queue/wait.h"

#include "queue/handle.h"
#include "queue/member.h"
#include "queue/outcome.h"
#include "queue/record.h"
#include "queue/registry.h"
#include "queue/schedule.h"
#include "sched/task/context.h"

static void count_boost(rq_queue *queue, rq_qos qos, int change)
{
    queue->extension->users += (size_t)change;
    part_of(queue, qos)->boosts += (size_t)change;
}

static const void *slot_ahead(const void *queue)
{
    return topmost_serial(peek_member(queue));
}

int rq_queue_wait(rq_queue *queue, struct rq_waiter *waiter, struct rq_list *list, const char *what,
                  unsigned flags, bool others_can_end, uint64_t deadline)
{
    struct rq_awaited awaited = {.kind = RQ_AWAITS_QUEUE,
                                 .object = queue,
                                 .lowest_qos = (uint8_t)lowest_class_in(queue),
                                 .keeps_qos = queue->keeps_qos,
                                 .is_one_of_several = others_can_end};
    /* Room depends on the slot even if the tasks that fill it are those of other queues. */
    if (list == &queue->room_waiters || waiting_count(queue))
        awaited.slot_ahead = slot_ahead;
    rq_qos qos = rq_current_qos() ? rq_effective_class(rq_current_strand()) : RQ_QOS_UNSET;
    bool boosts =
        is_worth_boosting(queue, qos) && !rq_has_passed(deadline) && rq_queue_extend(queue);
    if (boosts)
        count_boost(queue, qos, 1);
    struct rq_wait wait;
    rq_wait_begin(&wait, what, flags | RQ_WAIT_MAY_FAIL);
    rq_wait_blame(&wait, &awaited);
    wait.waker = boosts ? qos : queue->qos;
    rq_wait_join(&wait, waiter, list);
    rq_queue_unlock(queue);
    int err = rq_wait_sleep(&wait, deadline);
    rq_queue_lock(queue);
    if (boosts)
        count_boost(queue, qos, -1);
    return err;
}

rq_task_state rq_task_state_get(const rq_task *task)
{
    if (!task)
        return RQ_TASK_CANCELLED;
    rq_queue *queue = task->queue;
    if (state_of(task) == READY && queue && queue->eager &&
        queue->tail.generation == rq_runtime.generation) {
        rq_queue_lock(queue);
        catch_up(queue);
        rq_queue_unlock(queue);
    }
    rq_task_state outcome = outcome_of(task);
    if (outcome)
        return outcome;
    return state_of(task) == TAKEN ? RQ_TASK_RUNNING : RQ_TASK_WAITING;
}

/* Return: 0 once @task has its outcome; -EINTR if the caller has a better class to lend it now. */
static int await_outcome(struct rq_task *task, uint64_t deadline)
{
    struct rq_wait wait;
    struct rq_waiter waiter;
    struct rq_awaited awaited;
    rq_wait_begin(&wait, "another task", RQ_WAIT_MAY_FAIL);
    int joined = rq_handle_join(task, &wait, &waiter, &awaited, deadline);
    awaited.renews = task->queue && !task->queue->keeps_qos;
    if (joined <= 0 && rq_wait_abandon(&wait))
        return joined;
    int err = rq_wait_sleep(&wait, deadline);
    if (err && joined > 0)
        rq_handle_withdraw(task, &waiter);
    return joined ? err : 0;
}

int rq_task_wait(rq_task *task, uint64_t deadline_ns)
{
    if (!task)
        return rq_fail(EINVAL, "the task is NULL");
    int err;
    do
        err = outcome_of(task) ? 0 : await_outcome(task, deadline_ns);
    while (err == -EINTR);
    if (err || outcome_of(task) == RQ_TASK_DONE)
        return err;
    return rq_fail(ECANCELED, outcome_of(task) == RQ_TASK_EXPIRED
                                  ? "the task expired before it could start"
                                  : "the task was cancelled");
}

/* With both locks held. */
static int await_earlier_tasks(rq_queue *queue, uint64_t deadline)
{
    size_t unfinished = waiting_count(queue) + queue->started + queue->dropping;
    if (!unfinished)
        return 0;
    if (waiting_count(queue) && rq_hierarchy_waits_for_caller(queue))
        return rq_fail(EDEADLK, "the caller holds the only slot that the queue's tasks can get");
    struct drainer drainer = {.ends = {POST_TICKET(rq_load_relaxed(&queue->tail.fifo.pushed)),
                                       RECORD_TICKET(queue->records_submitted)},
                              .remaining = unfinished - queue->drained};
    queue->drained = unfinished;
    int err = rq_queue_wait(queue, &drainer.waiter, &queue->drainers, "a queue to drain", 0, false,
                            deadline);
    if (err)
        rq_withdraw_drainer(queue, &drainer);
    return err;
}

/* Likewise. Tasks that are submitted meanwhile are held; see rq_enqueue(). */
static int await_behind_barrier(rq_queue *queue, uint64_t deadline)
{
    if (has_barrier(queue))
        return rq_fail(EBUSY, "another caller is waiting at a barrier of the queue");
    if (!rq_queue_extend(queue))
        return rq_fail(ENOMEM, "no memory for the barrier");
    queue->extension->has_barrier = true;
    queue->extension->users++;
    int err = await_earlier_tasks(queue, deadline);
    rq_lift_barrier(queue);
    queue->extension->users--;
    return err;
}

static int drain(rq_queue *queue, int (*await)(rq_queue *, uint64_t), uint64_t deadline)
{
    int err = rq_queue_check(queue);
    if (err)
        return err;
    if (rq_is_within(queue))
        return rq_fail(EDEADLK, "a queue cannot be drained from its own task or on_drop");
    rq_queue_retain(queue);
    rq_queue_lock(queue);
    err = await(queue, deadline);
    rq_queue_unlock(queue);
    rq_queue_release(queue);
    return err;
}

int rq_queue_drain(rq_queue *queue, uint64_t deadline_ns)
{
    return drain(queue, await_earlier_tasks, deadline_ns);
}

int rq_queue_barrier(rq_queue *queue, uint64_t deadline_ns)
{
    return drain(queue, await_behind_barrier, deadline_ns);
}
