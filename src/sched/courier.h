/* courier.h - carries fibers' transfers to the kernel in batches. */
#ifndef RQ_SCHED_COURIER_H
#define RQ_SCHED_COURIER_H

#include "sched/fiber_state.h"
#include "uring/transfer.h"

/* Make @transfer, usually suspending @fiber meanwhile. One that cannot complete at once is
 * cancelled at @deadline; with 0, at once.
 * Return: its result, or -ENOSYS if the caller is to make a plain call. */
int rq_courier_carry(struct rq_fiber *fiber, struct rq_transfer *transfer, uint64_t deadline);

#endif
