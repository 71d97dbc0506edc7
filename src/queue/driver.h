/* driver.h - what a queue owes its driver. */
#ifndef RQ_QUEUE_DRIVER_H
#define RQ_QUEUE_DRIVER_H

#include "queue/settle.h"

/* Part of settling a queue that has a driver, with both locks held. */
void rq_driver_plan(rq_queue *queue, struct rq_effects *effects);

#endif
