/* run.h - starts a queue's tasks, on a worker or for a driver. */
#ifndef RQ_QUEUE_RUN_H
#define RQ_QUEUE_RUN_H

#include "queue/internal.h"

/* The function of every activation. */
struct rq_runnable *rq_queue_activate(struct rq_runnable *runnable);

/* Run a driven queue's next task, which is due, on the calling thread. It needs both locks, and
 * releases them meanwhile. */
void rq_queue_run_one(rq_queue *queue);

#endif
