/* unit_park.h - a wait that a unit may make while it impersonates its adder. */
#ifndef RQ_BATCH_UNIT_PARK_H
#define RQ_BATCH_UNIT_PARK_H

#include "sched/task/wait.h"

/* As rq_wait_in(), but it may return 0 without having been claimed. A caller that holds up a change
 * of the process's identity gets -EAGAIN in the end: what it waits for may need a new thread, and
 * none can start until the change is over. */
int rq_unit_park(struct rq_list *queue, struct rq_lock *lock, unsigned flags, uint64_t deadline,
                 rq_qos waker);

#endif
