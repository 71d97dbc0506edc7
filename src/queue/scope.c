/* scope.c - answers questions about the running task, for itself and for the watchdog. */
#include "queue/scope.h"

#include "queue/record.h"
#include "queue/settle.h"
#include "queue/tally.h"

/* A task's scopes go with it from worker to worker. Never inlined, so never stale after a wait. */
static RQ_NOINLINE void **innermost(void)
{
    __asm__ volatile("");
    return rq_this_worker ? &rq_this_worker->locals : &rq_thread_locals;
}

void rq_scope_enter_drop(struct rq_scope *scope, rq_queue *queue)
{
    void **slot = innermost();
    *scope = (struct rq_scope){.queue = queue, .outer = *slot, .drops = true};
    *slot = scope;
}

void rq_scope_enter_driven(struct rq_scope *scope, rq_queue *queue, struct rq_task *task)
{
    rq_scope_enter_drop(scope, queue);
    scope->drops = false;
    scope->task = task;
    if (!task) /* now, or rq_caller_id() would change when someone asks for it */
        rq_store_relaxed(&scope->post_id, rq_new_task_id());
}

void rq_scope_leave_drop(struct rq_scope *scope)
{
    *innermost() = scope->outer;
}

struct rq_scope *rq_innermost_scope(void)
{
    return *innermost();
}

static struct rq_scope *task_scope(void)
{
    struct rq_scope *scope = *innermost();
    while (scope && scope->drops)
        scope = scope->outer;
    return scope;
}

uint64_t rq_scope_task_id(struct rq_scope *scope)
{
    if (scope->task)
        return scope->task->id;
    uint64_t id = atomic_load(&scope->post_id);
    if (!id) /* the task and the supervisor may both ask */
        atomic_compare_exchange_strong(&scope->post_id, &id, rq_new_task_id());
    return atomic_load(&scope->post_id);
}

void rq_describe_queue(rq_queue *queue, struct rq_description *out)
{
    out->queue_name = queue->name;
    out->queue_id = queue->id;
    out->tasks_waiting = rq_waiting_estimate(queue);
}

void rq_pin_for_report(rq_queue *queue, struct rq_description *out)
{
    out->owner = queue;
    out->release = rq_unpin;
    atomic_fetch_add(&queue->pins, 1);
}

static void describe(struct rq_subject *subject, bool callback_wanted, struct rq_description *out)
{
    struct rq_scope *scope = rq_container_of(subject, struct rq_scope, subject);
    rq_queue *queue = scope->queue;
    const struct rq_task *task = scope->task;
    rq_describe_queue(queue, out);
    out->task_name = task ? rq_task_name(task) : "";
    out->task_id = rq_scope_task_id(scope);
    out->function = rq_load_relaxed(&scope->function);
    if (!callback_wanted)
        return;

    struct rq_tally *tally = rq_tally_or_class(queue);
    atomic_fetch_add(&tally->overruns, 1);
    bool own = task && task->has_annex && task->annex->on_overrun;
    out->callback = own ? task->annex->on_overrun : queue->on_overrun;
    out->context = own ? task->annex->context : queue->context;
    out->end_callback = tally->on_overrun_end;
    out->end_context = queue->context;
    if (out->callback || out->end_callback)
        rq_pin_for_report(queue, out);
}

/* The queue's other tasks may have been waiting as if it had a worker, and now it has none. */
static void on_first_suspension(struct rq_subject *subject)
{
    struct rq_scope *scope = rq_container_of(subject, struct rq_scope, subject);
    rq_queue *queue = scope->queue;
    if (scope->drops || queue->concurrency == 1)
        return;
    struct rq_effects effects;
    rq_lock_both(queue, &effects);
    queue->runners--;
    scope->was_suspended = true;
    rq_settle(queue, &effects);
}

const struct rq_subject_hooks rq_scope_hooks = {describe, on_first_suspension};

bool rq_is_within(const rq_queue *queue)
{
    for (struct rq_scope *scope = *innermost(); scope; scope = scope->outer)
        if (scope->queue == queue)
            return true;
    return false;
}

bool rq_holds_only_slot(const rq_queue *queue)
{
    return queue->concurrency <= 1 && rq_current_queue() == queue;
}

bool rq_is_behind_caller(const struct rq_task *task)
{
    if (rq_load_relaxed(&task->place) != RQ_TAKEN)
        return task->queue && rq_holds_only_slot(task->queue);
    for (struct rq_scope *scope = *innermost(); scope; scope = scope->outer)
        if (scope->task == task || (task->queue && task->dropper == scope))
            return true;
    return false;
}

uint64_t rq_current_task_id(void)
{
    struct rq_scope *scope = task_scope();
    return scope ? rq_scope_task_id(scope) : 0;
}

rq_queue *rq_current_queue(void)
{
    struct rq_scope *scope = task_scope();
    return scope ? scope->queue : NULL;
}

rq_qos rq_current_qos(void)
{
    return rq_this_worker && task_scope() ? rq_this_worker->qos : RQ_QOS_UNSET;
}

bool rq_current_is_asked_to_stop(void)
{
    struct rq_scope *scope = task_scope();
    return scope && ((scope->queue && rq_load_acquire(&scope->queue->asked_to_stop)) ||
                     (scope->task && (rq_load_acquire(&scope->task->life) & RQ_ASKED_TO_STOP)));
}
