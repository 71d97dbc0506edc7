/* backtrace.h - copies the stack of a task that is on a thread, by sending that thread a signal. */
#ifndef RQ_OBSERVE_BACKTRACE_H
#define RQ_OBSERVE_BACKTRACE_H

#include "sched/monitor/snapshot.h"

/* The reporter. Return: a copy that lasts until the next call; NULL if no signal was lent, the task
 * has moved on, or its thread did not answer in time. */
const struct rq_stack_copy *rq_backtrace_of_thread(const struct rq_task_snapshot *snapshot);

/* In a forked child, where the thread that was asked will never answer. */
void rq_backtrace_forget(void);

#endif
