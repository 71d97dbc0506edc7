/* drop.c - cancels tasks: takes them out under the locks, then calls on_drop with none held. */
#include "queue/drop.h"

#include "base/options.h"
#include "queue/order.h"
#include "queue/outcome.h"
#include "queue/probe.h"
#include "queue/tally.h"

#include <string.h>

static bool has_on_drop(const rq_queue *queue, rq_fn own)
{
    return own || queue->on_drop;
}

static void call_on_drop(const rq_queue *queue, struct rq_post post, rq_fn own)
{
    if (own)
        own(post.arg);
    else if (queue->drops_with_fn)
        queue->on_drop_with_fn(post.fn, post.arg);
    else if (queue->on_drop)
        queue->on_drop(post.arg);
}

static void drop_posts(rq_queue *queue, struct rq_fifo_reader posts, struct rq_effects *effects)
{
    uint64_t first = posts.popped, count = posts.seen - first;
    rq_unlock_head(queue, effects);
    while (posts.popped < posts.seen) {
        struct rq_post post = rq_fifo_pop(&posts, NULL);
        call_on_drop(queue, rq_is_probed(post) ? rq_probe_detach(post, NULL) : post, NULL);
    }
    rq_lock(&queue->lock);
    rq_tally_drops(queue, count);
    queue->dropping -= count;
    rq_tell_drainers(queue, RQ_POST_TICKET(first), count, effects);
    rq_fifo_discard(&posts);
}

/* Drop one TAKEN record, up to its outcome. The head's lock is held before and after. */
static RQ_ALWAYS_INLINE void drop_record(rq_queue *queue, struct rq_task *task,
                                         rq_task_state outcome, struct rq_effects *effects)
{
    if (rq_is_probed(task->post))
        rq_probe_detach(task->post, task);
    if (has_on_drop(queue, task->on_drop)) {
        rq_unlock_head(queue, effects);
        call_on_drop(queue, task->post, task->on_drop);
        rq_lock(&queue->lock);
    }
    queue->dropping--;
    rq_tally_drops(queue, 1);
    rq_conclude(queue, task, outcome, effects);
}

/* As rq_drop_records(), and @posts too unless that is NULL. */
static void drop(rq_queue *queue, struct rq_list records, const struct rq_fifo_reader *posts,
                 rq_task_state outcome, struct rq_effects *effects)
{
    if (!records.first && !posts) {
        rq_settle(queue, effects);
        return;
    }
    struct rq_scope scope;
    rq_scope_enter_drop(&scope, queue);
    rq_list_each (link, &records)
        rq_task_of(link)->dropper = &scope;
    rq_settle_keeping_head(queue, effects); /* the tasks behind them need not wait for on_drop */
    rq_list_each (link, &records)
        drop_record(queue, rq_task_of(link), outcome, effects);
    if (posts)
        drop_posts(queue, *posts, effects);
    rq_lock_tail(queue);
    rq_scope_leave_drop(&scope);
    rq_settle(queue, effects);
}

void rq_drop_records(rq_queue *queue, struct rq_list records, rq_task_state outcome,
                     struct rq_effects *effects)
{
    drop(queue, records, NULL, outcome, effects);
}

/* Which waiting records a call is about, and those that it has taken. */
struct selection {
    const char *name; /* NULL for all */
    bool takes;
    size_t count;
    struct rq_list taken;
};

static bool is_selected(struct selection *selection, const struct rq_task *task)
{
    bool match =
        !selection->name || (task->has_name && !strcmp(rq_task_name(task), selection->name));
    selection->count += match;
    return match && selection->takes;
}

static void take_to_drop(rq_queue *queue, struct rq_task *task, struct rq_list *taken)
{
    rq_take(queue, task);
    queue->dropping++;
    rq_list_append(taken, &task->link);
}

static void select_ready(rq_queue *queue, struct selection *selection)
{
    for (int lane = 0; lane < RQ_LANES; lane++)
        rq_list_each (link, &queue->lanes[lane])
            if (is_selected(selection, rq_task_of(link)))
                take_to_drop(queue, rq_task_of(link), &selection->taken);
}

static void select_delayed(rq_queue *queue, struct selection *selection)
{
    /* List them first, since taking one reorders the heap; last first, which needs no sifting. */
    struct rq_list found = {0};
    for (size_t i = 0; queue->annex && i < queue->annex->deadlines.count; i++) {
        struct rq_heap_node *node = queue->annex->deadlines.entries[i].node;
        struct rq_task *task = rq_container_of(node, struct rq_task, node);
        if (rq_peek(&task->place) == RQ_DELAYED && is_selected(selection, task))
            rq_list_prepend(&found, &task->link);
    }
    rq_list_each (link, &found)
        take_to_drop(queue, rq_task_of(link), &selection->taken);
}

void rq_drop_delayed(rq_queue *queue, struct rq_effects *effects)
{
    struct selection delayed = {.takes = true};
    select_delayed(queue, &delayed);
    rq_drop_records(queue, delayed.taken, RQ_TASK_CANCELLED, effects);
}

/* Count the waiting tasks named @name, or all if that is NULL; with @takes, cancel them too. */
static int64_t sweep(rq_queue *queue, const char *name, bool takes)
{
    int err = rq_queue_check(queue);
    if (err)
        return err;
    struct rq_effects effects;
    rq_queue_hold(queue);
    rq_lock_both(queue, &effects);
    rq_catch_up(queue);

    size_t waiting = rq_waiting_count(queue);
    struct selection selection = {.name = name, .takes = takes};
    if (name || takes) {
        select_ready(queue, &selection);
        select_delayed(queue, &selection);
    }
    struct rq_fifo_reader posts;
    bool takes_posts = takes && !name && rq_waiting_count(queue);
    if (takes_posts) {
        queue->dropping += rq_waiting_count(queue);
        posts = rq_fifo_detach(&queue->fifo, &queue->tail.fifo);
    }
    drop(queue, selection.taken, takes_posts ? &posts : NULL, RQ_TASK_CANCELLED, &effects);
    rq_queue_let_go(queue);
    return (int64_t)(name ? selection.count : waiting);
}

int64_t rq_queue_cancel_all(rq_queue *queue)
{
    return sweep(queue, NULL, true);
}

int64_t rq_queue_count(rq_queue *queue)
{
    return sweep(queue, NULL, false);
}

int64_t rq_queue_cancel_named(rq_queue *queue, const char *name)
{
    return name ? sweep(queue, name, true) : rq_fail(EINVAL, "the name is NULL");
}

int64_t rq_queue_count_named(rq_queue *queue, const char *name)
{
    return name ? sweep(queue, name, false) : rq_fail(EINVAL, "the name is NULL");
}

/* Servers cancel a timeout for nearly every request, so this spares them the tail's lock.
 * Called with the head's lock held, and releases it. */
static void cancel_routine_delay(rq_queue *queue, struct rq_task *task, struct rq_effects *effects)
{
    struct rq_scope scope;
    rq_scope_enter_drop(&scope, queue);
    rq_take(queue, task);
    task->dropper = &scope;
    queue->dropping++;
    drop_record(queue, task, RQ_TASK_CANCELLED, effects);
    rq_scope_leave_drop(&scope);
    if (rq_delays_are_routine(queue)) {
        rq_unlock_head(queue, effects);
    } else {
        rq_lock_tail(queue);
        rq_settle(queue, effects);
    }
}

/* Return: 0, -EBUSY or -EALREADY. */
static int cancel(rq_queue *queue, struct rq_task *task)
{
    struct rq_effects effects;
    rq_effects_init(&effects);
    rq_lock(&queue->lock);
    if (rq_peek(&task->place) == RQ_DELAYED && rq_delays_are_routine(queue)) {
        cancel_routine_delay(queue, task, &effects);
        return 0;
    }
    rq_lock_tail(queue);
    rq_claim(queue);
    struct rq_list taken = {0};
    int err = 0;
    if (rq_peek(&task->place) != RQ_TAKEN)
        take_to_drop(queue, task, &taken);
    else
        err = rq_task_outcome(task) || task->dropper ? -EALREADY : -EBUSY;
    if (err == -EBUSY)
        atomic_fetch_or(&task->life,
                        RQ_ASKED_TO_STOP); /* pairs with rq_current_is_asked_to_stop() */
    rq_drop_records(queue, taken, RQ_TASK_CANCELLED, &effects);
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
