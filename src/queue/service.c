/* service.c - the queue's side of service.h, so that its users need not know its locks. */
#include "queue/service.h"

#include "queue/drop.h"
#include "queue/hierarchy.h"
#include "queue/registry.h"
#include "queue/schedule.h"
#include "sched/monitor/reporter.h"
#include "sched/task/context.h"

void rq_queue_pin(rq_queue *queue)
{
    rq_queue_lock(queue);
    atomic_fetch_add(&queue->pins, 1); /* pairs with rq_is_quiet() */
    rq_queue_unlock(queue);
}

void rq_queue_unpin(rq_queue *queue)
{
    rq_queue_drop_pin(queue);
}

bool rq_queue_is_closed(const rq_queue *queue)
{
    return rq_read_once(&queue->closed);
}

struct rq_stops rq_stops_on(rq_queue *queue, struct rq_stop_source *own, rq_scope *scope)
{
    return stops_in(queue, own, scope);
}

bool rq_queue_depends_on_caller(const rq_queue *queue)
{
    return rq_is_within(queue) || rq_reporter_is_caller();
}

void rq_queue_destroy_later(rq_queue *queue)
{
    struct rq_context context; /* a destroy from one of the queue's own callbacks does not wait */
    rq_context_enter_callback(&context, queue);
    (void)rq_queue_destroy(queue);
    rq_context_leave(&context);
}

struct context_walk {
    rq_fn on_destroyed, visit;
};

static int visit_context(rq_queue *queue, void *argument)
{
    const struct context_walk *walk = argument;
    if (queue->on_destroyed != walk->on_destroyed)
        return 0;
    rq_queue_lock(queue);
    bool has_context = queue->lifecycle < FINALIZING;
    if (has_context)
        atomic_fetch_add(&queue->pins, 1); /* pairs with rq_is_quiet() */
    rq_queue_unlock(queue);
    if (has_context) {
        walk->visit(queue->context);
        rq_queue_unpin(queue);
    }
    return 0;
}

void rq_queues_each_context(rq_fn on_destroyed, rq_fn visit)
{
    rq_registry_each(visit_context, &(struct context_walk){on_destroyed, visit});
}

rq_qos rq_queue_usual_qos(const rq_queue *queue)
{
    return queue->usual_qos;
}

void rq_task_hasten(rq_task *task)
{
    rq_queue *queue = task->queue;
    rq_queue_lock(queue);
    if (task->is_held) {
        task->due_at = rq_min(task->due_at, rq_now());
    } else if (state_of(task) == DELAYED) {
        rq_heap_remove(&queue->extension->deadlines, &task->node);
        task->node.time = rq_min(task->node.time, rq_now());
        rq_heap_add(&queue->extension->deadlines, &task->node);
        catch_up(queue);
    }
    rq_queue_unlock(queue);
}

void rq_queue_cancel_delayed(rq_queue *queue, const char *name)
{
    rq_queue_lock(queue);
    rq_cancel_waiting(queue, name, true);
    rq_queue_unlock(queue);
}

struct rq_hierarchy *rq_hierarchy_new(int slots)
{
    struct rq_hierarchy *hierarchy = rq_alloc(sizeof *hierarchy);
    if (hierarchy)
        rq_hierarchy_init(hierarchy, (uint32_t)slots, false);
    return hierarchy;
}

void rq_hierarchy_forget(struct rq_hierarchy *hierarchy)
{
    rq_hierarchy_init(hierarchy, hierarchy->tree.root.limit, false);
}

int rq_queue_join_hierarchy(rq_queue *queue, struct rq_hierarchy *hierarchy)
{
    rq_queue_lock(queue);
    bool joined = rq_hierarchy_enter(queue, NULL, hierarchy, RQ_QUEUE_WEIGHT_DEFAULT);
    rq_queue_unlock(queue);
    return joined ? 0 : rq_fail(ENOMEM, "no memory for a place in the category");
}

bool rq_queue_should_give_way(const rq_queue *queue)
{
    const struct member *member = peek_member(queue);
    return rq_load_relaxed(&member->hierarchy->wanting) > rq_load_relaxed(&member->wants_tasks) ||
           rq_load_relaxed(&member->hierarchy->is_overdrawn);
}

void rq_queue_lend_slot(rq_queue *queue)
{
    rq_queue_lock(queue);
    member_of(queue)->lent++;
    rq_queue_unlock(queue);
}

void rq_queue_regain_slot(rq_queue *queue, rq_park_fn park, uint64_t deadline)
{
    struct member *member = peek_member(queue);
    rq_queue_lock(queue);
    member->asked_back++;
    rq_queue_unlock(queue);

    /* Slots are all alike, so any lender may take one that has been given back. */
    rq_lock(&queue->lock);
    while (!member->given_back && !rq_has_passed(deadline) &&
           !park(&member->lenders, &queue->lock, 0, deadline, queue->qos)) {
    }
    if (member->given_back) {
        member->given_back--;
    } else {
        member->asked_back--;
        member->lent--;
    }
    lock_tail(queue);
    rq_queue_unlock(queue);
}
