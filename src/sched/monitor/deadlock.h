/* deadlock.h - reports cycles of waits for locks, tasks, serial queues and children. */
#ifndef RQ_SCHED_MONITOR_DEADLOCK_H
#define RQ_SCHED_MONITOR_DEADLOCK_H
#include "sched/core/strand.h"

/* Both are the supervisor's, with times on the watch clock. Each returns when to call it again. */

/* See whether the task on @watch has been in one wait for long. */
uint64_t rq_deadlock_consider(struct rq_watch *watch, uint64_t now);

/* If any has, search for cycles. */
uint64_t rq_deadlock_search(uint64_t now);

#endif
