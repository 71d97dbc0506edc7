/* bridge.h - all that the I/O calls need from the scheduler. */
#ifndef RQ_IO_BRIDGE_H
#define RQ_IO_BRIDGE_H

#include "sched/dispatch.h"
#include "sched/fiber.h"
#include "sched/park.h"
#include "sched/poller.h"

#include <ringq/fiber.h>

struct rq_io_wakes {
    struct rq_chain fibers; /* what rq_poll_set_collect() is given */
};

static RQ_NOINLINE __attribute__((unused)) struct rq_worker *rq_io_worker(void)
{
    __asm__ __volatile__("" ::: "memory");
    return rq_this_worker;
}

static inline struct rq_fiber *rq_io_on_fiber(void)
{
    struct rq_worker *self = rq_io_worker();
    return self && rq_worker_is_in_task(self) ? self->fiber : NULL;
}

static inline rq_qos rq_io_class(void)
{
    return rq_io_on_fiber()->qos;
}

/* Whether the runtime uses io_uring. For a fiber only. */
static inline bool rq_io_has_ring(void)
{
    return rq_sleeper_has_ring(&rq_io_worker()->sleeper);
}

static inline void rq_io_label_wait(void)
{
    rq_label_wait("a descriptor");
}

static inline bool rq_io_step_aside(void)
{
    if (rq_io_worker())
        rq_worker_step_aside(rq_io_worker());
    return rq_io_worker();
}

static inline void rq_io_step_back(void)
{
    rq_worker_step_back(rq_io_worker());
}

static inline void rq_io_give_way(void)
{
    struct rq_fiber *fiber = rq_io_on_fiber();
    if (fiber && ++fiber->prompt_transfers % 64 == 0 && rq_worker_should_yield(rq_io_worker()))
        rq_fiber_yield(fiber);
}

/* @lock is held before and after. */
static inline void rq_io_sleep(struct rq_list *waiters, struct rq_lock *lock, uint64_t deadline)
{
    struct rq_waiter waiter = {.fiber = rq_io_on_fiber()};
    rq_list_append(waiters, &waiter.link);
    rq_fiber_begin_wait(waiter.fiber);
    rq_unlock(lock);
    rq_io_label_wait();
    rq_fiber_suspend(waiter.fiber, deadline, false);
    rq_lock(lock);
    waiters->first = NULL;
}

static inline void rq_io_claim_first(struct rq_list *waiters, struct rq_io_wakes *wakes)
{
    struct rq_fiber *fiber = waiters->first ? rq_waiter_of(waiters->first)->fiber : NULL;
    waiters->first = NULL;
    if (fiber && rq_fiber_pick(fiber))
        rq_chain_append(&wakes->fibers, rq_chain_of(&fiber->resume.item));
}

static inline void rq_io_wake(struct rq_io_wakes *wakes)
{
    for (struct rq_item *item; (item = rq_chain_pop(&wakes->fibers));)
        rq_fiber_wake(rq_container_of(item, struct rq_fiber, resume.item));
}

#endif
