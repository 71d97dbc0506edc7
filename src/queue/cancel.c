/* cancel.c - takes waiting tasks out of their queue, to be dropped: one, those of a name, or all.
 */
#include "queue/cancel.h"

#include "queue/drop.h"
#include "queue/order.h"

static void take_to_drop(rq_queue *queue, struct rq_task *task, struct rq_list *taken)
{
    rq_take(queue, task);
    queue->dropping++;
    rq_list_append(taken, &task->link);
}

struct selection {
    const char *name; /* NULL for all */
    struct rq_list taken;
};

static void take_if_selected(struct rq_task *task, void *context)
{
    struct selection *selection = context;
    if (!selection->name || rq_task_is_named(task, selection->name))
        take_to_drop(task->queue, task, &selection->taken);
}

void rq_cancel_delayed(rq_queue *queue, const char *name, struct rq_effects *effects)
{
    struct selection selection = {.name = name};
    rq_each_delayed(queue, take_if_selected, &selection);
    rq_drop(queue, selection.taken, NULL, RQ_TASK_CANCELLED, effects);
}

/* Return: how many were named @name, or how many there were if that is NULL. */
static int64_t cancel_waiting(rq_queue *queue, const char *name)
{
    int err = rq_queue_check(queue);
    if (err)
        return err;
    struct rq_effects effects;
    rq_queue_hold(queue);
    rq_lock_both(queue, &effects);
    rq_catch_up(queue);

    size_t before = rq_waiting_count(queue);
    struct selection selection = {.name = name};
    rq_each_ready(queue, take_if_selected, &selection);
    rq_each_delayed(queue, take_if_selected, &selection);
    struct rq_fifo_reader posts;
    bool takes_posts = !name && rq_waiting_count(queue);
    if (takes_posts) {
        queue->dropping += rq_waiting_count(queue);
        posts = rq_fifo_detach(&queue->fifo, &queue->tail.fifo);
    }
    size_t cancelled = before - rq_waiting_count(queue);
    rq_drop(queue, selection.taken, takes_posts ? &posts : NULL, RQ_TASK_CANCELLED, &effects);
    rq_queue_let_go(queue);
    return (int64_t)cancelled;
}

int64_t rq_queue_cancel_all(rq_queue *queue)
{
    return cancel_waiting(queue, NULL);
}

int64_t rq_queue_cancel_named(rq_queue *queue, const char *name)
{
    return name ? cancel_waiting(queue, name) : rq_fail(EINVAL, "the name is NULL");
}

/* Return: 0, -EBUSY or -EALREADY. */
static int cancel(rq_queue *queue, struct rq_task *task)
{
    struct rq_effects effects;
    rq_effects_init(&effects);
    rq_lock(&queue->lock);
    if (rq_load_relaxed(&task->place) == RQ_DELAYED && rq_delays_are_routine(queue)) {
        rq_drop_routine_delay(queue, task, &effects);
        return 0;
    }
    rq_lock_tail(queue);
    rq_claim(queue);
    struct rq_list taken = {0};
    int err = 0;
    if (rq_load_relaxed(&task->place) != RQ_TAKEN)
        take_to_drop(queue, task, &taken);
    else
        err = rq_task_outcome(task) || task->dropper ? -EALREADY : -EBUSY;
    if (err == -EBUSY)
        atomic_fetch_or(&task->life,
                        RQ_ASKED_TO_STOP); /* pairs with rq_current_is_asked_to_stop() */
    rq_drop(queue, taken, NULL, RQ_TASK_CANCELLED, &effects);
    return err;
}

int rq_task_cancel(rq_task *task)
{
    if (!task)
        return rq_fail(EINVAL, "the task is NULL");
    if (!task->queue)
        return rq_fail(ENOTSUP, "a spawned task cannot be cancelled; use rq_task_skip()");
    int err = rq_task_outcome(task) ? -EALREADY : rq_queue_check(task->queue);
    if (!err)
        err = cancel(task->queue, task);
    if (err == -EALREADY)
        return rq_fail(EALREADY, "the task has run, or has been dropped");
    return err == -EBUSY ? rq_fail(EBUSY, "the task has started") : err;
}
