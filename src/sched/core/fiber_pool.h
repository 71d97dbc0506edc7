/* fiber_pool.h - hands out fibers, and gives their stacks back after a burst. */
#ifndef RQ_SCHED_CORE_FIBER_POOL_H
#define RQ_SCHED_CORE_FIBER_POOL_H

#include "sched/core/worker.h"

/* Return: a fiber for @runnable, whose .resume is zero if it has not run before. If there is none
 * to be had, NULL: the pool then keeps the runnable, and pushes it again later. */
struct rq_strand *rq_fiber_get(struct rq_worker *worker, struct rq_runnable *runnable);
void rq_fiber_put(struct rq_worker *worker, struct rq_strand *fiber);

/* Return the fibers that a worker keeps at hand. */
void rq_fiber_put_spares(struct rq_worker *worker);

/* If it stays suspended from one sweep to the next, the pages that it has left are given back. */
void rq_fiber_note_suspension(struct rq_strand *strand);

/* The rest are the supervisor's. It alone unmaps stacks, so it may look at any fiber. */

/* Give some unused stacks back to the kernel. Return: when to call it again. */
uint64_t rq_fiber_pool_sweep(rq_qos qos, uint64_t now);

/* If runnables wait for a stack, have them try again. Return: whether any do. */
bool rq_fiber_pool_retry(rq_qos qos);

/* Call @visit for each of the class's fibers, idle ones too, until it returns true. */
void rq_fiber_pool_each(rq_qos qos, bool (*visit)(struct rq_strand *fiber, void *context),
                        void *context);

/* Once the class has no workers: unmap everything. */
void rq_fiber_pool_stop(rq_qos qos);

/* The supervisor, for which a fiber stays mapped until its next sweep. Return: the one whose strand
 * is at @address, or NULL. */
struct rq_strand *rq_fiber_at(uintptr_t address);

/* Likewise: a hint that the deadline of the fiber's wait has passed. */
bool rq_fiber_is_due(struct rq_strand *fiber, uint64_t now);

#endif
