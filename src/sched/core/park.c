/* park.c - a fiber that waits is suspended, and a thread sleeps on a futex. */
#include "sched/core/park.h"

#include "base/futex.h"
#include "os/thread.h"
#include "sched/core/dispatch.h"
#include "sched/core/fiber.h"
#include "sched/core/poller.h"
#include "sched/core/ticker.h"
#include "sched/core/timeout.h"

void rq_worker_step_aside(struct rq_strand *strand)
{
    struct worker *self = worker_of(rq_worker_of(strand));
    if (!self)
        return;
    atomic_store(&self->published.activity, RQ_PARKED);
    atomic_fetch_add(&self->cls->parked, 1);
    atomic_fetch_sub(&self->cls->awake, 1); /* then read the backlog; pairs with dispatch.c */
    rq_worker_abandon_queue(self);
    bool needs_poll_owner = rq_poller_is_unwatched(self->cls->qos);
    rq_class_notify(self->cls, needs_poll_owner ? WORK_WAITS : rq_class_backlog(self->cls, true));
}

void rq_worker_step_back(struct rq_strand *strand)
{
    struct worker *self = worker_of(rq_worker_of(strand));
    if (!self)
        return;
    atomic_fetch_add(&self->cls->awake, 1);
    atomic_fetch_sub(&self->cls->parked, 1);
    atomic_store(&self->published.activity, RQ_AWAKE);
    rq_supervisor_rouse();
}

static int cause_of(struct rq_strand *strand)
{
    return -(int)(rq_load_relaxed(&strand->park) / RQ_PARK_CAUSE);
}

static bool is_woken(struct rq_strand *strand)
{
    return atomic_load(&strand->park) & RQ_PARK_WOKEN;
}

static RQ_NOINLINE void park_thread(struct rq_strand *strand, uint64_t deadline, rq_qos waker)
{
    static RQ_THREAD_LOCAL struct rq_spin_budget budget;
    struct rq_spin spin =
        rq_spin_begin(&budget, waker ? &class_of(waker)->worker_cpu : NULL, deadline);
    while (!is_woken(strand) && rq_spin_on(&spin)) {
    }
    bool sleeps = !is_woken(strand);
    rq_spin_end(&spin, !sleeps);
    if (!sleeps)
        return;

    rq_worker_step_aside(strand);
    const unsigned parked = RQ_PARK_PARKED | RQ_PARK_ON_THREAD;
    unsigned word = atomic_fetch_add(&strand->park, parked) + parked;
    for (; !(word & RQ_PARK_WOKEN); word = atomic_load(&strand->park)) {
        if (!rq_has_passed(deadline))
            rq_futex_wait(&strand->park, word, deadline);
        else if (rq_park_claim(strand, 0, ETIMEDOUT))
            break;
        else
            deadline = RQ_FOREVER; /* the winner is about to wake it */
    }
    rq_worker_step_back(strand);
}

static RQ_NOINLINE void park_fiber_until(struct fiber *fiber, uint64_t deadline)
{
    struct worker *carrier = worker_of(rq_worker_of(&fiber->strand));
    /* This wait will free its stack in the end, so the supervisor need not fail it. */
    if (rq_unlikely(rq_load_relaxed(&fiber->strand.park) & RQ_PARK_MAY_FAIL))
        atomic_fetch_and(&fiber->strand.park, ~(unsigned)RQ_PARK_MAY_FAIL);
    rq_timeout_arm(carrier, fiber, deadline);
    rq_fiber_suspend(fiber, TO_PARK);
    if (cause_of(&fiber->strand) != -ETIMEDOUT)
        rq_timeout_cancel(carrier, fiber);
}

int rq_park(struct rq_strand *strand, uint64_t deadline, rq_qos waker)
{
    rq_assert(!rq_locks_held);
    if (!strand->is_fiber)
        park_thread(strand, deadline, waker);
    else if (deadline == RQ_FOREVER)
        rq_fiber_suspend(fiber_of(strand), TO_PARK);
    else
        park_fiber_until(fiber_of(strand), deadline);
    rq_assert(!(rq_load_relaxed(&strand->park) & RQ_PARK_OPEN));
    return cause_of(strand);
}

void rq_park_requeue(struct rq_strand *fiber, rq_qos qos)
{
    rq_fiber_set_class(fiber, qos);
    rq_fiber_suspend(fiber_of(fiber), TO_YIELD);
}

void rq_meter_cpu(struct rq_strand *strand, bool is_on)
{
    if (strand->is_fiber)
        fiber_of(strand)->is_metered = is_on;
}

uint64_t rq_metered_cpu_ns(struct rq_strand *strand)
{
    uint64_t offset = strand->is_fiber ? fiber_of(strand)->cpu_offset_ns : 0;
    return rq_thread_cpu_ns(CLOCK_THREAD_CPUTIME_ID) + offset;
}
