/* service.c - the queue's side of service.h, so that its users need not know its locks. */
#include "queue/service.h"

#include "queue/cancel.h"
#include "queue/scope.h"
#include "sched/reporter.h"

void rq_queue_pin(rq_queue *queue)
{
    struct rq_effects effects;
    rq_lock_both(queue, &effects);
    atomic_fetch_add(&queue->pins, 1); /* pairs with rq_is_quiet() */
    rq_settle(queue, &effects);
}

void rq_queue_unpin(rq_queue *queue)
{
    rq_unpin(queue);
}

bool rq_queue_is_closed(const rq_queue *queue)
{
    return rq_read_once(&queue->closed);
}

bool rq_queue_depends_on_caller(const rq_queue *queue)
{
    return rq_is_within(queue) || rq_reporter_is_caller();
}

void rq_queue_destroy_later(rq_queue *queue)
{
    struct rq_scope scope; /* a destroy from one of the queue's own callbacks does not wait */
    rq_scope_enter_drop(&scope, queue);
    (void)rq_queue_destroy(queue);
    rq_scope_leave_drop(&scope);
}

void rq_queue_cancel_delayed(rq_queue *queue, const char *name)
{
    struct rq_effects effects;
    rq_lock_both(queue, &effects);
    rq_catch_up(queue);
    rq_cancel_delayed(queue, name, &effects);
}
