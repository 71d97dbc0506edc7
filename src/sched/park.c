/* park.c - waits. A fiber is suspended. A worker sleeps on its ring and gives its place to another;
 * any other thread sleeps on a futex. */
#include "sched/park.h"

#include "base/clock.h"
#include "base/error.h"
#include "base/futex.h"
#include "sched/dispatch.h"
#include "sched/fiber.h"
#include "sched/round.h"
#include "sched/supervisor.h"
#include "sched/trace.h"

/*  SPINNING --waiter--> SLEEPING      Each arrow is one read-modify-write of .state. Only the move
 *      +-----waker--> PICKED <--+     from SLEEPING to PICKED needs a system call. */
enum {
    SPINNING,
    SLEEPING,
    PICKED
};

static RQ_THREAD_LOCAL struct rq_spin_habit habit;

static bool is_picked(struct rq_waiter *waiter)
{
    return atomic_load(&waiter->state) == PICKED; /* pairs with rq_pick() */
}

static int sleep_on_futex(struct rq_waiter *waiter, uint64_t deadline)
{
    while (!is_picked(waiter) && !rq_has_passed(deadline))
        rq_futex_wait(&waiter->state, SLEEPING, deadline);
    return -ETIMEDOUT;
}

RQ_NOINLINE void rq_label_wait(const char *what)
{
    if (rq_this_worker)
        rq_store_relaxed(&rq_this_worker->watch.awaits, what);
}

void rq_worker_step_aside(struct rq_worker *self)
{
    struct rq_class *cls = self->cls;
    rq_round_stop_minding(self);
    if (self->traced)
        rq_trace_suspend(self);
    atomic_store(&self->activity, RQ_PARKED);
    atomic_fetch_add(&cls->parked, 1);
    atomic_fetch_sub(&cls->awake, 1); /* then read the backlog; pairs with dispatch.c */
    rq_worker_hand_list_over(self);
}

void rq_worker_step_back(struct rq_worker *self)
{
    atomic_fetch_add(&self->cls->awake, 1);
    atomic_fetch_sub(&self->cls->parked, 1);
    atomic_store(&self->activity, RQ_AWAKE);
    rq_supervisor_rouse();
    rq_store_relaxed(&self->watch.awaits, NULL);
    if (self->traced)
        rq_trace_resume(self, self->traced);
}

static int sleep_on_ring(struct rq_worker *self, struct rq_waiter *waiter, uint64_t deadline)
{
    rq_store_relaxed(&self->must_give_up, false);
    rq_worker_step_aside(self);
    bool over;
    do {
        rq_sleeper_announce(&self->sleeper);
        over = is_picked(waiter) || atomic_load(&self->must_give_up) || rq_has_passed(deadline);
        if (!over)
            rq_sleeper_sleep(&self->sleeper, deadline, NULL);
        rq_sleeper_rise(&self->sleeper);
    } while (!over);

    rq_worker_step_back(self);
    return rq_load_relaxed(&self->must_give_up) ? -EAGAIN : -ETIMEDOUT;
}

/* Return: what the wait ends with, unless the waiter turns out to have been picked. */
static int await(struct rq_waiter *waiter, uint64_t deadline, rq_qos waker)
{
    struct rq_worker *self = rq_this_worker;
    struct rq_spin spin = rq_spin_begin(&habit, waker ? &rq_class_of(waker)->worker_cpu : NULL);
    spin.end = rq_min(spin.end, deadline);
    while (!is_picked(waiter) && rq_spin_on(&spin)) {
    }

    int err = 0;
    bool sleeps = atomic_compare_exchange_strong(&waiter->state, &(unsigned){SPINNING}, SLEEPING);
    if (sleeps)
        err = self ? sleep_on_ring(self, waiter, deadline) : sleep_on_futex(waiter, deadline);
    rq_spin_end(&spin, sleeps);
    return err;
}

static int report(int err)
{
    if (err == -EAGAIN)
        return rq_fail(EAGAIN, "every task of this class waits, and no worker or stack can be had");
    return err ? rq_fail(ETIMEDOUT, "the deadline passed") : 0;
}

/* The wait has ended with @err, unless a waker gets there first. */
static RQ_NOINLINE int withdraw(struct rq_waiter *waiter, struct rq_list *list,
                                struct rq_lock *lock, int err)
{
    rq_lock(lock);
    if (waiter->fiber ? atomic_load(&waiter->fiber->wait) == RQ_WAIT_PICKED : is_picked(waiter))
        err = 0;
    else
        rq_list_remove(list, &waiter->link);
    rq_unlock(lock);
    return report(err);
}

static RQ_NOINLINE int park_thread(struct rq_waiter *waiter, struct rq_list *list,
                                   struct rq_lock *lock, uint64_t deadline, rq_qos waker)
{
    int err = await(waiter, deadline, waker);
    return is_picked(waiter) ? 0 : withdraw(waiter, list, lock, err);
}

static inline int resumed_by(struct rq_waiter *waiter, struct rq_list *list, struct rq_lock *lock,
                             enum rq_wait_state end)
{
    if (rq_likely(end == RQ_WAIT_PICKED))
        return 0;
    return withdraw(waiter, list, lock, end == RQ_WAIT_GIVEN_UP ? -EAGAIN : -ETIMEDOUT);
}

static inline void enlist(struct rq_waiter *waiter, struct rq_list *list)
{
    waiter->fiber = rq_this_fiber();
    rq_list_append(list, &waiter->link);
    if (waiter->fiber) {
        rq_fiber_begin_wait(waiter->fiber);
    } else {
        rq_store_relaxed(&waiter->state, SPINNING);
        waiter->sleeper = rq_this_worker ? &rq_this_worker->sleeper : NULL;
    }
}

static inline int park_enlisted(struct rq_waiter *waiter, struct rq_list *list,
                                struct rq_lock *lock, uint64_t deadline, rq_qos waker)
{
    if (!waiter->fiber)
        return park_thread(waiter, list, lock, deadline, waker);
    return resumed_by(waiter, list, lock, rq_fiber_suspend(waiter->fiber, deadline, true));
}

int rq_park(struct rq_waiter *waiter, struct rq_list *list, struct rq_lock *lock, uint64_t deadline,
            rq_qos waker)
{
    if (rq_has_passed(deadline)) {
        rq_unlock(lock);
        return report(-ETIMEDOUT);
    }
    enlist(waiter, list);
    rq_unlock(lock);
    return park_enlisted(waiter, list, lock, deadline, waker);
}

int rq_park_unseen(struct rq_waiter *waiter, struct rq_list *list, struct rq_lock *lock,
                   uint64_t deadline, struct rq_opening *opening)
{
    enlist(waiter, list);
    if (waiter->fiber && deadline == RQ_FOREVER) /* a timer would race the switch all the same */
        return resumed_by(waiter, list, lock, rq_fiber_suspend_unseen(waiter->fiber, opening));
    if (!opening->begin(opening))
        opening->finish(opening);
    if (rq_has_passed(deadline))
        return withdraw(waiter, list, lock, -ETIMEDOUT);
    return park_enlisted(waiter, list, lock, deadline, RQ_QOS_UNSET);
}

void rq_park_alone(uint64_t deadline)
{
    struct rq_waiter nobody_knows = {.state = SLEEPING};
    struct rq_worker *self = rq_this_worker;
    while ((self ? sleep_on_ring(self, &nobody_knows, deadline)
                 : sleep_on_futex(&nobody_knows, deadline)) != -ETIMEDOUT) {
    }
}

void rq_pick(struct rq_waiter *waiter, struct rq_list *list, struct rq_wakes *wakes)
{
    struct rq_fiber *fiber = waiter->fiber;
    struct rq_sleeper *sleeper = fiber ? NULL : waiter->sleeper;
    rq_list_remove(list, &waiter->link);
    if (fiber ? !rq_fiber_pick(fiber) : atomic_exchange(&waiter->state, PICKED) != SLEEPING)
        return;
    if (wakes->count == RQ_COUNT(wakes->sleepers))
        rq_wake(wakes);
    wakes->sleepers[wakes->count].fiber = fiber;
    wakes->sleepers[wakes->count].sleeper = sleeper;
    wakes->sleepers[wakes->count++].futex = &waiter->state;
}

/* A thread may have left its wait by now. Its ring outlives it, and the futex is only a name. */
void rq_wake(struct rq_wakes *wakes)
{
    for (unsigned i = 0; i < wakes->count; i++) {
        if (wakes->sleepers[i].fiber)
            rq_fiber_wake(wakes->sleepers[i].fiber);
        else if (wakes->sleepers[i].sleeper)
            rq_sleeper_wake(wakes->sleepers[i].sleeper);
        else
            rq_futex_wake(wakes->sleepers[i].futex);
    }
    wakes->count = 0;
}
