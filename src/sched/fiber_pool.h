/* fiber_pool.h - hands out fibers, and gives their stacks back after a burst. */
#ifndef RQ_SCHED_FIBER_POOL_H
#define RQ_SCHED_FIBER_POOL_H

#include "sched/state.h"

/* Return: a fiber for @runnable, which is zeroed if it has not run before. If there is none to be
 * had, NULL: the pool then keeps the runnable, and pushes it again later. */
struct rq_fiber *rq_fiber_get(struct rq_worker *self, struct rq_runnable *runnable);
void rq_fiber_put(struct rq_worker *self, struct rq_fiber *fiber);

/* Return the fibers that a worker keeps at hand. */
void rq_fiber_put_spares(struct rq_worker *self);

/* The supervisor: sweep, and see to runnables that lack a stack. Return: when to call it again. */
uint64_t rq_fiber_pool_tend(struct rq_class *cls, uint64_t now);

/* The supervisor, once the class has no workers: unmap everything. */
void rq_fiber_pool_stop(struct rq_class *cls);

#endif
