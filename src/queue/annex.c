/* annex.c - keeps one of the scheduler's timers armed for a queue's earliest deadline. */
#include "queue/annex.h"

#include "queue/turn.h"

/* Timeouts are mostly cancelled. Keeping a timer this long after the last one spares the next
 * timeout a worker's wake-up, yet soon leaves an idle runtime with nothing armed. */
#define LINGER_NS RQ_TUNED(RQ_MS(50), RQ_US(300))

bool rq_annex_ensure(rq_queue *queue)
{
    if (queue->annex)
        return true;
    if (!(queue->annex = rq_alloc(sizeof *queue->annex)))
        return false;
    *queue->annex = (struct rq_queue_annex){.timer_qos = queue->qos};
    for (rq_qos qos = RQ_QOS_BACKGROUND; qos < RQ_QOS_END; qos++) {
        struct rq_annex_class *part = rq_annex_class(queue, qos);
        part->turn = (struct rq_call){{.run = rq_answer_guest_turn}, queue};
        part->fired =
            (struct rq_call){{.run = rq_answer_timer, .stack_order = queue->stack_order}, queue};
        part->timer.runnable = &part->fired.runnable;
    }
    return true;
}

void rq_annex_free_if_unused(rq_queue *queue)
{
    struct rq_queue_annex *annex = queue->annex;
    uint32_t own_calls = RQ_CALL_BIT(RQ_CALL_TURN, queue->qos) | RQ_CALL_BITS(RQ_CALL_HELPER);
    if (rq_deadline_count(&annex->deadlines) || annex->expired.first || annex->guests ||
        (queue->calls_out & ~own_calls))
        return;
    rq_free(annex);
    queue->annex = NULL;
}

static bool is_armed(const rq_queue *queue, rq_qos qos)
{
    return queue->calls_out & RQ_CALL_BIT(RQ_CALL_TIMER, qos);
}

static bool keeps_time(const rq_queue *queue, rq_qos qos)
{
    return qos == queue->annex->timer_qos &&
           (rq_deadline_count(&queue->annex->deadlines) || !queue->closed);
}

bool rq_timer_needs_tending(const rq_queue *queue, rq_qos qos)
{
    const struct rq_queue_annex *annex = queue->annex;
    if (!is_armed(queue, qos))
        return qos == annex->timer_qos && rq_deadline_count(&annex->deadlines);
    uint64_t armed_for = rq_annex_class(queue, qos)->armed_for;
    if (!armed_for || !keeps_time(queue, qos))
        return armed_for != 0;
    return rq_deadline_count(&annex->deadlines) ? armed_for > rq_deadlines_next(&annex->deadlines)
                                                : !annex->lingering;
}

void rq_tend_timer(rq_queue *queue, struct rq_worker *worker)
{
    rq_qos qos = worker->qos;
    if (!rq_timer_needs_tending(queue, qos))
        return;
    struct rq_queue_annex *annex = queue->annex;
    struct rq_annex_class *part = rq_annex_class(queue, qos);
    if (is_armed(queue, qos) && !rq_alarm_cancel(worker, &part->timer)) {
        part->armed_for = 0; /* its visit is on the way, and will see to the rest */
        return;
    }
    queue->calls_out &= ~RQ_CALL_BIT(RQ_CALL_TIMER, qos);
    if (!keeps_time(queue, qos))
        return;
    annex->lingering = !rq_deadline_count(&annex->deadlines);
    part->armed_for = annex->lingering ? rq_after(LINGER_NS) : rq_deadlines_next(&annex->deadlines);
    /* If memory is short it still needs tending, so another visit will try again. */
    if (rq_alarm_arm(worker, &part->timer, part->armed_for) == 0)
        queue->calls_out |= RQ_CALL_BIT(RQ_CALL_TIMER, qos);
    else
        rq_nap(RQ_US(100));
}
