/* backtrace.h - gets a copy of the stack of a task that is being reported. */
#ifndef RQ_SCHED_BACKTRACE_H
#define RQ_SCHED_BACKTRACE_H

#include "sched/facts.h"

/* The supervisor, with the fiber's watch pinned.
 * Return: a block for rq_free(), or NULL if the fiber is not suspended. */
struct rq_stack_copy *rq_backtrace_of_fiber(struct rq_fiber *fiber);

/* The reporter, for a task that is on a thread. Return: a copy that lasts until the next call; NULL
 * if no signal was lent, the task has moved on, or its thread did not answer in time. */
const struct rq_stack_copy *rq_backtrace_of_thread(const struct rq_facts *facts);

/* A new worker's thread: let the lent signal in. */
void rq_backtrace_meet_thread(void);

#endif
