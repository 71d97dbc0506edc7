/* driver.h - what a queue owes its driver. */
#ifndef RQ_QUEUE_DRIVER_H
#define RQ_QUEUE_DRIVER_H

#include "queue/settle.h"

/* Part of settling a queue that has a driver, with both locks held. */
void rq_driver_plan(rq_queue *queue, struct rq_effects *effects);

/* For a shutdown, which keeps its caller from the drivers that it runs: run their due tasks.
 * Return: whether any ran, or -EDEADLK if one is due that the caller may not run. */
int rq_drivers_run_own(uint64_t deadline);

#endif
