/* idle.h - what a worker does when it has nothing to run. */
#ifndef RQ_SCHED_CORE_IDLE_H
#define RQ_SCHED_CORE_IDLE_H

#include "sched/core/internal.h"

/* Search, and sleep between searches. The caller has counted itself in .searching, and this takes
 * it out. Return: a runnable; or NULL if the worker must end, and then it counts nowhere. */
struct rq_runnable *rq_worker_await_work(struct worker *self);

#endif
