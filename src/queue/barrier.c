/* barrier.c - a drain during which later tasks do not start. */
#include "queue/barrier.h"

#include "queue/annex.h"
#include "queue/order.h"
#include "queue/record.h"
#include "queue/scope.h"
#include "queue/wait.h"

int rq_barrier_hold_post(rq_queue *queue, struct rq_post post)
{
    struct rq_task *record = rq_record_new(queue, post, &(rq_task_opts){0}, 0, false);
    if (record && rq_enqueue(queue, record, 0, 0, 0) == 0)
        return 0;
    if (record)
        rq_record_free(record);
    return rq_fail(ENOMEM, "no memory to queue the task");
}

/* Records are held from the one numbered @first on. */
static void lift(rq_queue *queue, uint64_t first)
{
    struct rq_heap *deadlines = &queue->annex->deadlines.heap;
    struct rq_list held = {0}; /* listed first, since moving one reorders the heap */
    for (size_t i = 0; i < deadlines->count; i++) {
        struct rq_heap_node *node = deadlines->entries[i].node;
        if (node->order >= RQ_TICKET(RQ_BY_HEAD, first))
            rq_list_append(&held, &rq_container_of(node, struct rq_task, node)->link);
    }
    rq_list_each (link, &held)
        rq_heap_move(deadlines, &rq_task_of(link)->node, rq_task_of(link)->due);
    queue->annex->has_barrier = false;
    queue->annex->guests--;
    rq_catch_up(queue);
}

int rq_queue_barrier(rq_queue *queue, uint64_t deadline_ns)
{
    int err = rq_queue_check_may_drain(queue);
    if (err)
        return err;
    struct rq_effects effects;
    rq_lock_both(queue, &effects);
    if (rq_has_barrier(queue))
        err = rq_fail(EBUSY, "another caller is waiting at a barrier of the queue");
    else if (!rq_annex_ensure(queue))
        err = rq_fail(ENOMEM, "no memory for the barrier");
    if (err) {
        rq_settle(queue, &effects);
        return err;
    }
    uint64_t first = queue->records_submitted;
    queue->annex->has_barrier = true;
    queue->annex->guests++; /* keeps the annex */
    rq_queue_hold(queue);
    err = rq_settle_and_drain(queue, &effects, deadline_ns);
    rq_lock_both(queue, &effects);
    lift(queue, first);
    rq_settle(queue, &effects);
    rq_queue_let_go(queue);
    return err;
}
