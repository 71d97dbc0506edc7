/* drop.c - calls on_drop, with no lock held, for tasks that have been taken out of their queue. */
#include "queue/drop.h"

#include "queue/order.h"
#include "queue/outcome.h"
#include "queue/probe.h"
#include "queue/tally.h"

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
    rq_tell_drainers(queue, RQ_TICKET(RQ_BY_FIFO, first), count, effects);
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

void rq_drop(rq_queue *queue, struct rq_list records, const struct rq_fifo_reader *posts,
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

void rq_drop_routine_delay(rq_queue *queue, struct rq_task *task, struct rq_effects *effects)
{
    struct rq_scope scope;
    bool needs_scope = has_on_drop(queue, task->on_drop);
    rq_take(queue, task);
    task->dropper = &scope;
    queue->dropping++;
    if (needs_scope)
        rq_scope_enter_drop(&scope, queue);
    drop_record(queue, task, RQ_TASK_CANCELLED, effects);
    if (needs_scope)
        rq_scope_leave_drop(&scope);
    if (rq_delays_are_routine(queue)) {
        rq_unlock_head(queue, effects);
    } else {
        rq_lock_tail(queue);
        rq_settle(queue, effects);
    }
}
