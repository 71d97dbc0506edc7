/* unit_park.h - a wait that a unit may make under a borrowed identity. */
#ifndef RQ_BATCH_UNIT_PARK_H
#define RQ_BATCH_UNIT_PARK_H

#include "sched/park.h"

/* As rq_park(), but it may return 0 without having been picked. A caller that holds up a change of
 * the process's identity gets -EAGAIN in the end: what it waits for may need a new thread, and
 * none can start until the change is over. */
int rq_unit_park(struct rq_list *list, struct rq_lock *lock, uint64_t deadline, rq_qos waker);

#endif
