/* outcome.c - releases a task's waiters, drainers and completion. */
#include "queue/outcome.h"

#include "queue/annex.h"
#include "queue/completions.h"
#include "queue/latch.h"
#include "queue/record.h"

void rq_tell_drainers(rq_queue *queue, uint64_t ticket, uint64_t count, struct rq_effects *effects)
{
    rq_list_each (link, &queue->drainers) {
        struct rq_drainer *drainer = rq_container_of(link, struct rq_drainer, waiter.link);
        uint64_t end = drainer->ends[RQ_TICKET_ENTRANCE(ticket)], first = RQ_TICKET_NUMBER(ticket);
        if (first < end && (drainer->remaining -= rq_min(count, end - first)) == 0)
            rq_pick(&drainer->waiter, &queue->drainers, &effects->wakes);
    }
}

void rq_conclude(rq_queue *queue, struct rq_task *task, rq_task_state outcome,
                 struct rq_effects *effects)
{
    /* Once the outcome shows, a handle's owner may free the record. */
    struct rq_list waiters = task->waiters;
    uint64_t ticket = task->node.order;
    rq_completions *completions = task->has_annex ? task->annex->completions : NULL;
    if (rq_is_guest(task))
        queue->annex->guests--;

    /* Both adds publish the task's writes; they pair with rq_task_outcome(). */
    if (completions) {
        atomic_fetch_add(&task->life, outcome);
        rq_completions_add(completions, task);
        if (effects->completions)
            rq_completions_signal(effects->completions);
        effects->completions = completions;
    } else if (!task->has_handle ||
               atomic_fetch_add(&task->life, outcome - RQ_REFERENCE) / RQ_REFERENCE == 1) {
        rq_record_free(task);
    }
    if (waiters.first)
        rq_release_waiters(&waiters, &effects->wakes);
    if (queue->drainers.first)
        rq_tell_drainers(queue, ticket, 1, effects);
}
