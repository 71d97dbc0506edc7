/* fiber.h - runs runnables on pooled stacks, so that their tasks can be suspended. */
#ifndef RQ_SCHED_FIBER_H
#define RQ_SCHED_FIBER_H

#include "sched/state.h"

/* Run @runnable, and those after it that want the same size of stack, on a fiber.
 * Return: NULL, or the runnable that the worker must run next. */
struct rq_runnable *rq_fiber_carry(struct rq_runnable *runnable, struct rq_worker *self);

/* A new worker's thread, before it runs anything. */
void rq_fiber_meet_thread(struct rq_worker *self);

/* A task that has been suspended has ended. */
void rq_fiber_end_task(struct rq_worker *self);

/* Return: the fiber of the calling task if it can be suspended, else NULL. */
static inline struct rq_fiber *rq_this_fiber(void)
{
    struct rq_worker *self = rq_this_worker;
    return self && rq_worker_is_in_task(self) ? self->fiber : NULL;
}

/* A wait has three steps. After the first, others may end it at any time. */
static inline void rq_fiber_begin_wait(struct rq_fiber *fiber)
{
    rq_store_relaxed(&fiber->wait, RQ_WAIT_BEGUN);
}

/* The second, with no lock held; it may return on another thread. With @stuck and no deadline, the
 * supervisor may give the wait up. Return: RQ_WAIT_PICKED, RQ_WAIT_TIMED_OUT or RQ_WAIT_GIVEN_UP.
 */
enum rq_wait_state rq_fiber_suspend(struct rq_fiber *fiber, uint64_t deadline, bool stuck);

/* The second, with no deadline, for a wait that nobody knows of before @opening; see park.h. */
enum rq_wait_state rq_fiber_suspend_unseen(struct rq_fiber *fiber, struct rq_opening *opening);

/* The third, from any thread. Return: whether to call rq_fiber_wake(), which can wait until after
 * the caller's locks are released. Otherwise the fiber may be gone on return. */
static inline bool rq_fiber_pick(struct rq_fiber *fiber)
{
    unsigned before = atomic_exchange(&fiber->wait, RQ_WAIT_PICKED); /* pairs with fiber.c */
    return before == RQ_WAIT_ASLEEP || before == RQ_WAIT_STUCK;
}

/* The third, only if the fiber is off its stack in a wait with no deadline, and would be the next
 * to run on the caller's worker. If so it stays as it is until rq_fiber_wake(). */
static inline bool rq_fiber_pick_for_next(struct rq_fiber *fiber)
{
    struct rq_worker *self = rq_this_worker;
    return self && self->qos == fiber->qos && !rq_runlist_count(&self->runlist) &&
           atomic_compare_exchange_strong(&fiber->wait, &(unsigned){RQ_WAIT_STUCK}, RQ_WAIT_PICKED);
}

static inline void rq_fiber_wake(struct rq_fiber *fiber)
{
    rq_sched_push(fiber->qos, &fiber->resume);
}

/* A wait that nothing but @deadline can end. */
void rq_fiber_sleep(struct rq_fiber *fiber, uint64_t deadline);

/* Go to the back of the class's work. */
void rq_fiber_yield(struct rq_fiber *fiber);

/* Go on in another class. It must be back in its own before its runnable returns. */
void rq_fiber_move(struct rq_fiber *fiber, rq_qos qos);

#endif
