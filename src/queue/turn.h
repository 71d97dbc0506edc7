/* turn.h - the calls that bring a worker to a queue. */
#ifndef RQ_QUEUE_TURN_H
#define RQ_QUEUE_TURN_H

#include "queue/state.h"

struct rq_call rq_call_new(rq_queue *queue, enum rq_call_kind kind);

#endif
