/* timekeeping.h - the alarm that stands for a queue's next deadline.
 * Both calls need the queue's lock and an annex. */
#ifndef RQ_QUEUE_TIMEKEEPING_H
#define RQ_QUEUE_TIMEKEEPING_H

#include "queue/state.h"

/* Whether a worker of class @qos must come and call rq_queue_tend_alarm(). */
bool rq_queue_alarm_needs_tending(const rq_queue *queue, rq_qos qos);
void rq_queue_tend_alarm(rq_queue *queue, struct rq_worker *worker);

#endif
