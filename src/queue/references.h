/* references.h - keeps a queue's memory for its handles, mostly with no atomic instruction. */
#ifndef RQ_QUEUE_REFERENCES_H
#define RQ_QUEUE_REFERENCES_H

#include "queue/state.h"

/* References that a thread holds to the queue whose handles it last made or released. They keep no
 * more than that queue's memory, until the thread turns to another queue or ends. */
struct rq_spare_references {
    rq_queue *queue; /* it may be gone while .count is 0 */
    unsigned count;
    bool is_given_up_at_exit;
};
extern RQ_HIDDEN RQ_THREAD_LOCAL struct rq_spare_references rq_spare_references;

enum {
    RQ_MOST_SPARE_REFERENCES = RQ_TUNED(128, 4)
};

void rq_queue_hold_with_spares(rq_queue *queue);
void rq_queue_let_go_with_spares(rq_queue *queue);

static inline void rq_queue_hold_for_handle(rq_queue *queue)
{
    if (rq_spare_references.queue == queue && rq_spare_references.count)
        rq_spare_references.count--;
    else
        rq_queue_hold_with_spares(queue);
}

static inline void rq_queue_let_go_for_handle(rq_queue *queue)
{
    if (rq_spare_references.queue == queue && rq_spare_references.count < RQ_MOST_SPARE_REFERENCES)
        rq_spare_references.count++;
    else
        rq_queue_let_go_with_spares(queue);
}

#endif
