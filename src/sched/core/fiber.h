/* fiber.h - runs runnables on pooled stacks, so that their tasks can be suspended. */
#ifndef RQ_SCHED_CORE_FIBER_H
#define RQ_SCHED_CORE_FIBER_H

#include "sched/core/internal.h"

/* What a worker does with a fiber that it has left. */
enum fiber_exit {
    TO_POOL,  /* no task is on it */
    TO_PARK,  /* its task waits; see wake.h */
    TO_YIELD, /* its task goes to the back of the work of its strand's class */
};

/* Run @runnable, and those after it that want the same size of stack, on a fiber.
 * Return: NULL, or the runnable that the worker must run next. */
struct rq_runnable *rq_fiber_run(struct worker *self, struct rq_runnable *runnable);

/* A new worker's thread calls this before it runs anything. */
void rq_fiber_init_thread(struct worker *self);

/* Leave the calling fiber. This may return on another thread. */
void rq_fiber_suspend(struct fiber *fiber, enum fiber_exit exit);

#endif
