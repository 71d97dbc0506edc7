/* turn.h - the calls that bring a worker to a queue. */
#ifndef RQ_QUEUE_TURN_H
#define RQ_QUEUE_TURN_H

#include "queue/state.h"

/* The queue's own two. */
struct rq_runnable *rq_answer_turn(struct rq_runnable *runnable, struct rq_worker *worker);
struct rq_runnable *rq_answer_helper(struct rq_runnable *runnable, struct rq_worker *worker);

/* The annex's. */
struct rq_runnable *rq_answer_guest_turn(struct rq_runnable *runnable, struct rq_worker *worker);
struct rq_runnable *rq_answer_alarm(struct rq_runnable *runnable, struct rq_worker *worker);

#endif
