/* record.c - task records, and their reference counts. */
#include "queue/record.h"

#include "queue/follower.h"
#include "queue/member.h"
#include "queue/registry.h"
#include "sched/core/config.h"
#include "sched/task/context.h"

struct rq_task *rq_record_new(rq_queue *queue, struct rq_post post, const rq_task_opts *opts,
                              size_t name_length, bool has_handle)
{
    unsigned references = 1 + has_handle;
    bool has_extension = opts->expire_ns || opts->watchdog_ns || opts->on_overrun ||
                         opts->completions || opts->stack_size || opts->scope;
    has_handle |= opts->scope != NULL; /* its scope's canceller takes one for a moment */
    struct rq_task *task = rq_alloc(sizeof *task + has_extension * sizeof *task->extension +
                                    (name_length ? name_length + 1 : 0));
    if (!task)
        return NULL;

    /* Field by field: gcc clears a struct this large with an instruction that takes 10 ns. */
    task->node.prev = NULL;
    task->waiters.first = NULL;
    task->queue = queue;
    task->post = post;
    task->on_drop = opts->on_drop;
    task->id = rq_new_task_id();
    rq_store_relaxed(&task->status, ONE_REFERENCE * references);
    rq_store_relaxed(&task->stop.scope, NULL);
    rq_store_relaxed(&task->state, DELAYED);
    task->qos = opts->qos || !queue ? opts->qos : queue->usual_qos;
    task->boost = 0;
    task->is_held = false;
    task->has_slot = false;
    task->lane = queue && queue->serial ? LANE_NORMAL : LANE_NORMAL - opts->priority;
    task->at_head = opts->at_head;
    task->has_handle = has_handle;
    task->has_extension = has_extension;
    task->has_name = name_length > 0;
    if (has_extension)
        *task->extension =
            (struct task_extension){.expires_at = RQ_FOREVER,
                                    .watchdog_ns = opts->watchdog_ns,
                                    .on_overrun = opts->on_overrun,
                                    .context = opts->context,
                                    .completions = opts->completions,
                                    .stack_order = rq_stack_order_of(opts->stack_size),
                                    .scope = opts->scope};
    if (name_length)
        memcpy(&task->extension[has_extension], opts->name, name_length + 1);
    if (has_handle && queue)
        rq_queue_retain(queue);
    return task;
}

struct rq_lock *rq_lock_of(struct rq_task *task)
{
    if (task->queue)
        return rq_queue_check(task->queue) ? NULL : &task->queue->lock;
    if (task->own.generation == rq_runtime.generation)
        return &task->own.lock;
    rq_set_error("the task belongs to the process that forked this one");
    return NULL;
}

void rq_record_free(struct rq_task *task)
{
    if (!task->queue && rq_lock_of(task)) { /* outlast rq_handle_finish() */
        rq_lock(&task->own.lock);
        rq_unlock(&task->own.lock);
    } else if (task->queue && task->has_handle) {
        rq_queue_release(task->queue);
    }
    rq_stop_source_end(&task->stop);
    rq_store_relaxed(&task->status, 0); /* for rq_task_release() to find, until it is reused */
    rq_free(task);
}

bool rq_is_behind_caller(const struct rq_task *task)
{
    if (state_of(task) != TAKEN && state_of(task) != GIVEN_BACK)
        return task->queue &&
               (holds_only_slot(task->queue) || rq_hierarchy_waits_for_caller(task->queue));
    rq_each_context (context, rq_current_strand())
        if (context->handle == task || (task->queue && task->dropper == context))
            return true;
    return false;
}

void rq_release_waiters(struct rq_task *task, struct deferred *deferred)
{
    rq_list_each (link, &task->waiters) {
        if (rq_waiter_of(link)->strand) {
            rq_waiter_claim(rq_waiter_of(link), &task->waiters, &deferred->wakes);
        } else {
            rq_list_remove(&task->waiters, link);
            rq_list_append(&deferred->followers, link);
        }
    }
}

void rq_tell_waiters(struct deferred *deferred)
{
    rq_wake(&deferred->wakes);
    rq_list_each (link, &deferred->followers) {
        struct rq_follower *follower = rq_container_of(link, struct rq_follower, waiter.link);
        rq_standing_loan_end(follower->loan);
        follower->notify(follower);
    }
}

unsigned rq_task_retain(rq_task *task)
{
    return task ? atomic_fetch_add(&task->status, ONE_REFERENCE) / ONE_REFERENCE : 0;
}

unsigned rq_task_release(rq_task *task)
{
    if (!task)
        return 0;

    /* The load and the subtraction pair with each other and with rq_conclude(), so that all use
     * comes before the free. Nobody can add to the only reference, so that need not be subtracted.
     */
    unsigned status = rq_load_acquire(&task->status), before = status / ONE_REFERENCE;
    if (rq_unlikely(before <= !is_settled(status))) {
        rq_set_error("the task's handle has been released more often than it was retained");
        rq_log("rq_task_release(): %s", rq_last_error());
        return 0;
    }
    if (before > 1)
        before = atomic_fetch_sub(&task->status, ONE_REFERENCE) / ONE_REFERENCE;
    if (before == 1)
        rq_record_free(task);
    return before;
}

rq_queue *rq_task_queue(const rq_task *task)
{
    return task ? task->queue : NULL;
}

uint64_t rq_task_id(const rq_task *task)
{
    return task ? task->id : 0;
}

bool rq_task_is_late(const rq_task *task)
{
    return task && (rq_load_acquire(&task->status) & FOUND_LATE); /* pairs with describe_late() */
}
