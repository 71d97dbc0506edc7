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

static void release_if_held(struct rq_task *task, void *first_held)
{
    if (RQ_TICKET_NUMBER(task->node.order) >= *(const uint64_t *)first_held)
        rq_heap_move(&task->queue->annex->deadlines.heap, &task->node, task->due);
}

/* Records are held from the one numbered @first on. */
static void lift(rq_queue *queue, uint64_t first)
{
    rq_each_delayed(queue, release_if_held, &first);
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
