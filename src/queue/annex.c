/* annex.c - makes a queue's annex, and frees it once nothing needs it. */
#include "queue/annex.h"

#include "queue/turn.h"

bool rq_annex_ensure(rq_queue *queue)
{
    if (queue->annex)
        return true;
    if (!(queue->annex = rq_alloc(sizeof *queue->annex)))
        return false;
    *queue->annex = (struct rq_queue_annex){.alarm_qos = queue->qos};
    for (rq_qos qos = RQ_QOS_BACKGROUND; qos < RQ_QOS_END; qos++) {
        struct rq_annex_class *part = rq_annex_class(queue, qos);
        part->turn = (struct rq_call){{.run = rq_answer_guest_turn}, queue};
        part->fired =
            (struct rq_call){{.run = rq_answer_alarm, .stack_order = queue->stack_order}, queue};
        part->alarm.runnable = &part->fired.runnable;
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
