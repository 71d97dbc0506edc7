/* drop.c - cancels tasks, and calls `on_drop` with no lock held for those that are dropped. */
#include "queue/drop.h"

#include "queue/counters.h"
#include "queue/feeder.h"
#include "queue/handle.h"
#include "queue/member.h"
#include "queue/outcome.h"
#include "queue/record.h"
#include "queue/registry.h"
#include "queue/sample.h"
#include "queue/schedule.h"
#include "sched/core/lifecycle.h"
#include "sched/task/scope.h"

#include <limits.h>

static void call_on_drop(rq_queue *queue, struct rq_post post, struct rq_task *record)
{
    rq_current_strand()->context->counts_in = record ? scope_of(record) : NULL;
    if (is_sampled(post))
        post = rq_sample_detach(post, record);
    if (record && record->on_drop)
        record->on_drop(post.arg);
    else if (queue->drops_with_fn)
        queue->on_drop_with_fn(post.fn, post.arg);
    else if (queue->on_drop)
        queue->on_drop(post.arg);
}

/* For a due task that is dropped because its scope was cancelled. */
static void note_if_cut_off(void)
{
    if (rq_load_relaxed(&rq_runtime.phase) >= RQ_STOPPING)
        rq_note_cut_off(RQ_CUT_OFF_TASKS, 1);
}

void rq_call_on_drop(void *record)
{
    struct rq_task *task = record;
    if (rq_outcome_of_unstarted(task) == RQ_TASK_CANCELLED)
        note_if_cut_off();
    struct rq_context context;
    rq_context_enter_callback(&context, task->queue);
    call_on_drop(task->queue, task->post, task);
    rq_context_leave(&context);
}

rq_task_state rq_outcome_of_unstarted(const struct rq_task *task)
{
    bool is_cancelled = scope_of(task) && rq_scope_cause(scope_of(task)) == ECANCELED;
    return is_cancelled ? RQ_TASK_CANCELLED : RQ_TASK_EXPIRED;
}

static bool needs_drop_call(const rq_queue *queue, const struct rq_task *task)
{
    return task->on_drop || queue->on_drop || is_sampled(task->post);
}

static unsigned depth_of(struct rq_link *link)
{
    return scope_of(task_of(link)) ? scope_of(task_of(link))->depth : 0;
}

/* As in a scope's cancel: an `on_drop` may destroy an inner scope, and so wait for its tasks. */
static struct rq_list with_inner_scopes_first(struct rq_list records)
{
    struct rq_list sorted = {0};
    for (unsigned depth = UINT_MAX, next; records.first; depth = next) {
        next = 0;
        rq_list_each (link, &records) {
            if (depth_of(link) == depth) {
                rq_list_remove(&records, link);
                rq_list_append(&sorted, link);
            } else {
                next = rq_max(next, depth_of(link));
            }
        }
    }
    return sorted;
}

void rq_drop(rq_queue *queue, struct rq_list records, rq_task_state outcome)
{
    records = with_inner_scopes_first(records);
    struct rq_context context;
    rq_context_enter_callback(&context, queue);
    rq_list_each (link, &records)
        task_of(link)->dropper = &context;
    rq_list_each (link, &records) {
        struct rq_task *task = task_of(link);
        if (needs_drop_call(queue, task) || queue->deferred.completions) {
            rq_queue_unlock(queue);
            call_on_drop(queue, task->post, task);
            /* No task is around an expiry, so its locals must end here, before the outcome. */
            if (outcome == RQ_TASK_EXPIRED)
                rq_run_exit_hooks(&context.outer->exit_hooks);
            rq_queue_lock(queue);
        }
        queue->dropping--;
        count_drop(queue);
        context.counts_in = NULL;
        rq_task_state found = outcome == RQ_TASK_EXPIRED ? rq_outcome_of_unstarted(task) : outcome;
        if (found != outcome)
            note_if_cut_off();
        rq_conclude(queue, task, found);
    }
    rq_context_leave(&context);
}

static void drop_posts(rq_queue *queue, struct rq_fifo_reader posts)
{
    uint64_t first = posts.popped;
    struct rq_context context;
    rq_queue_unlock(queue);
    rq_context_enter_callback(&context, queue);
    while (posts.popped < posts.seen)
        call_on_drop(queue, rq_fifo_pop(&posts, NULL), NULL);
    rq_context_leave(&context);
    rq_fifo_discard(&posts);
    rq_queue_lock(queue);
    for (; first < posts.seen; first++) {
        queue->dropping--;
        count_drop(queue);
        if (queue->drainers.first)
            rq_tell_drainers(queue, POST_TICKET(first));
    }
}

struct selection {
    const char *name; /* NULL for all */
    size_t count;
    struct rq_list taken;
};

static void select_if_named(struct rq_task *task, void *context)
{
    struct selection *selection = context;
    if (selection->name && !is_named(task, selection->name))
        return;
    selection->count++;
    rq_take(task->queue, task);
    task->queue->dropping++;
    rq_list_append(&selection->taken, &task->link);
}

size_t rq_cancel_waiting(rq_queue *queue, const char *name, bool only_delayed)
{
    struct selection selection = {.name = name};
    rq_feeders_end(queue, name);
    catch_up(queue);
    if (!only_delayed)
        rq_each_ready(queue, select_if_named, &selection);
    rq_each_delayed(queue, select_if_named, &selection);
    size_t post_count = name || only_delayed ? 0 : waiting_count(queue);
    struct rq_fifo_reader posts = {0};
    if (post_count)
        posts = rq_fifo_detach(&queue->fifo, &queue->tail.fifo);
    queue->dropping += post_count;
    rq_drop(queue, selection.taken, RQ_TASK_CANCELLED);
    if (post_count)
        drop_posts(queue, posts);
    return selection.count + post_count;
}

static int64_t cancel(rq_queue *queue, const char *name)
{
    int err = rq_queue_check(queue);
    if (err)
        return err;
    rq_queue_lock(queue);
    size_t count = rq_cancel_waiting(queue, name, false);
    rq_queue_unlock(queue);
    return (int64_t)count;
}

int64_t rq_queue_cancel_all(rq_queue *queue)
{
    return cancel(queue, NULL);
}

int64_t rq_queue_cancel_named(rq_queue *queue, const char *name)
{
    return name ? cancel(queue, name) : rq_fail(EINVAL, "the name is NULL");
}

/* Most timeouts are cancelled while an earlier one waits. That changes neither the alarm nor the
 * next task. So it takes only the head's lock, and the queue is not rescheduled. */
static void cancel_later_delay(rq_queue *queue, struct rq_task *task)
{
    rq_take(queue, task);
    if (needs_drop_call(queue, task)) {
        struct rq_context context;
        rq_context_enter_callback(&context, queue);
        task->dropper = &context;
        queue->dropping++;
        unlock_head(queue);
        call_on_drop(queue, task->post, task);
        rq_lock(&queue->lock);
        queue->dropping--;
        rq_context_leave(&context);
    }
    count_drop(queue);
    rq_conclude(queue, task, RQ_TASK_CANCELLED);
    if (rq_likely(has_deadlines(queue) && !queue->closed && !member_of(queue))) {
        unlock_head(queue);
    } else { /* that has changed during the callback, or the hierarchy has more room */
        lock_tail(queue);
        rq_queue_unlock(queue);
    }
}

/* Return: 0, -EBUSY if it is running, or -EALREADY. */
static int cancel_task(rq_queue *queue, struct rq_task *task)
{
    int err = 0;
    rq_lock(&queue->lock);
    if (state_of(task) == DELAYED && rq_heap_has(&task->node) &&
        queue->extension->deadlines.root != &task->node && !queue->room_waiters.first) {
        cancel_later_delay(queue, task);
        return 0;
    }
    lock_tail(queue);
    if (queue->eager)
        catch_up(queue);
    if (state_of(task) != TAKEN) {
        struct selection selection = {0};
        select_if_named(task, &selection);
        rq_drop(queue, selection.taken, RQ_TASK_CANCELLED);
    } else {
        err = outcome_of(task) || task->dropper ? -EALREADY : -EBUSY;
    }
    rq_queue_unlock(queue);
    return err;
}

static struct rq_task *task_of_listener(struct rq_stop_listener *listener)
{
    return rq_container_of(listener, struct rq_task, extension[0].listener);
}

/* While it listens, the queue's reference keeps it. */
static bool keep_if_waiting(struct rq_stop_listener *listener)
{
    struct rq_task *task = task_of_listener(listener);
    return state_of(task) != TAKEN && rq_task_retain(task);
}

static void drop_for_scope(struct rq_stop_listener *listener)
{
    struct rq_task *task = task_of_listener(listener);
    bool is_due = state_of(task) == READY;
    if (cancel_task(task->queue, task) == 0 && is_due)
        note_if_cut_off();
    rq_task_release(task);
}

uint64_t rq_enter_scope(struct rq_task *task)
{
    static const struct rq_stop_ops ops = {keep_if_waiting, drop_for_scope};
    rq_scope *scope = scope_of(task);
    rq_scope_begin_work(scope);
    rq_stop_listen(&task->extension->listener, &ops, scope);
    return rq_load_acquire(&scope->cause) ? rq_now() : scope->deadline;
}

int rq_task_cancel(rq_task *task)
{
    if (!task)
        return rq_fail(EINVAL, "the task is NULL");
    int err = outcome_of(task) ? -EALREADY : rq_lock_of(task) ? 0 : -ESTALE;
    if (!err)
        err = task->queue ? cancel_task(task->queue, task) : rq_handle_cancel(task);
    if (err == -EBUSY)
        rq_stop_source_ask(&task->stop);
    if (err == -EALREADY)
        return rq_fail(EALREADY, "the task has run, or has been dropped");
    return err == -EBUSY ? rq_fail(EBUSY, "the task has started") : err;
}
