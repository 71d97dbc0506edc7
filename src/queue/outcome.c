/* outcome.c - releases a task's waiters, drainers and completion. */
#include "queue/outcome.h"

#include "queue/completions.h"
#include "queue/order.h"
#include "queue/record.h"
#include "sched/task/scope.h"

static struct drainer *drainer_of(struct rq_link *link)
{
    return rq_container_of(link, struct drainer, waiter.link);
}

void rq_tell_drainers(rq_queue *queue, uint64_t ticket)
{
    struct rq_link *link = queue->drainers.first;
    if (ticket >= drainer_of(link->prev)->ends[ticket % 2])
        return;
    while (ticket >= drainer_of(link)->ends[ticket % 2])
        link = link->next;
    rq_assert(drainer_of(link)->remaining);
    drainer_of(link)->remaining--;
    queue->drained--;
    rq_list_each (first, &queue->drainers) {
        if (drainer_of(first)->remaining)
            break;
        rq_waiter_claim(rq_waiter_of(first), &queue->drainers, &queue->deferred.wakes);
    }
}

void rq_withdraw_drainer(rq_queue *queue, struct drainer *drainer)
{
    struct rq_link *link = &drainer->waiter.link;
    if (link->next)
        drainer_of(link->next)->remaining += drainer->remaining;
    else
        queue->drained -= drainer->remaining;
    rq_list_remove(&queue->drainers, link);
}

void rq_conclude(rq_queue *queue, struct rq_task *task, rq_task_state outcome)
{
    rq_assert(state_of(task) == TAKEN && !outcome_of(task) && !task->has_slot);
    /* These come first, because once the outcome shows, a handle's owner may free the record. */
    if (task->waiters.first)
        rq_release_waiters(task, &queue->deferred);
    if (queue->drainers.first)
        rq_tell_drainers(queue, task->node.order);
    if (is_foreign(task))
        queue->extension->users--;

    rq_scope *scope = scope_of(task);
    if (scope)
        rq_stop_unlisten(&task->extension->listener);

    /* Both adds publish the task's writes; they pair with outcome_of(). */
    rq_completions *completions = task->has_extension ? task->extension->completions : NULL;
    if (completions) {
        rq_assert(!queue->deferred.completions);
        atomic_fetch_add(&task->status, outcome);
        rq_completions_add(completions, task);
        queue->deferred.completions = completions;
    } else if (!task->has_handle ||
               atomic_fetch_add(&task->status, outcome - ONE_REFERENCE) / ONE_REFERENCE == 1) {
        rq_record_free(task);
    }
    if (scope)
        rq_scope_end_work(scope, &queue->deferred.wakes);
}
