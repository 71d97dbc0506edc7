/* timekeeping.c - keeps one of the scheduler's alarms armed for a queue's next deadline. */
#include "queue/timekeeping.h"

#include "queue/annex.h"

/* Timeouts are mostly cancelled. Keeping an alarm this long after the last one spares the next
 * timeout a worker's wake-up, yet soon leaves an idle runtime with nothing armed. */
#define LINGER_NS RQ_TUNED(RQ_MS(50), RQ_US(300))

static bool is_armed(const rq_queue *queue, rq_qos qos)
{
    return queue->calls_out & RQ_CALL_BIT(RQ_CALL_ALARM, qos);
}

static bool keeps_time(const rq_queue *queue, rq_qos qos)
{
    return qos == queue->annex->alarm_qos &&
           (rq_deadline_count(&queue->annex->deadlines) || !queue->closed);
}

bool rq_queue_alarm_needs_tending(const rq_queue *queue, rq_qos qos)
{
    const struct rq_queue_annex *annex = queue->annex;
    if (!is_armed(queue, qos))
        return qos == annex->alarm_qos && rq_deadline_count(&annex->deadlines);
    uint64_t armed_for = rq_annex_class(queue, qos)->armed_for;
    if (!armed_for || !keeps_time(queue, qos))
        return armed_for != 0;
    return rq_deadline_count(&annex->deadlines) ? armed_for > rq_deadlines_next(&annex->deadlines)
                                                : !annex->lingering;
}

void rq_queue_tend_alarm(rq_queue *queue, struct rq_worker *worker)
{
    rq_qos qos = worker->qos;
    if (!rq_queue_alarm_needs_tending(queue, qos))
        return;
    struct rq_queue_annex *annex = queue->annex;
    struct rq_annex_class *part = rq_annex_class(queue, qos);
    if (is_armed(queue, qos) && !rq_alarm_cancel(worker, &part->alarm)) {
        part->armed_for = 0; /* its visit is on the way, and will see to the rest */
        return;
    }
    queue->calls_out &= ~RQ_CALL_BIT(RQ_CALL_ALARM, qos);
    if (!keeps_time(queue, qos))
        return;
    annex->lingering = !rq_deadline_count(&annex->deadlines);
    part->armed_for = annex->lingering ? rq_after(LINGER_NS) : rq_deadlines_next(&annex->deadlines);
    /* If memory is short it still needs tending, so another visit will try again. */
    if (rq_alarm_arm(worker, &part->alarm, part->armed_for) == 0)
        queue->calls_out |= RQ_CALL_BIT(RQ_CALL_ALARM, qos);
    else
        rq_nap(RQ_US(100));
}
