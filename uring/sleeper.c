/* sleeper.c - wakes a sleeper, and sleeps without a ring. */
#include "uring/sleeper.h"

#include "base/clock.h"
#include "base/futex.h"
#include "base/lock.h"

#include <sys/prctl.h>

/* The kernel lets ppoll() run late by 1/1000 of its timeout, or by 1/200 above nice 0. A long wait
 * therefore aims short by that much, and then waits for the rest. Up to this span the lateness,
 * 4 or 20 us, is no more than the second wake-up would cost. */
#define LONGEST_WHOLE_POLL_NS RQ_MS(4)
enum {
    POLL_LATENESS_DIVISOR = 200
};

int rq_sleeper_open(struct rq_sleeper *sleeper, bool want_ring)
{
    int refusal = want_ring ? rq_ring_open(&sleeper->ring) : 0;
    atomic_store(&sleeper->doorbell, sleeper->ring.is_open ? sleeper->ring.doorbell : -1);
    return refusal;
}

void rq_sleeper_close(struct rq_sleeper *sleeper)
{
    /* Pairs with rq_sleeper_wake(): a later waker sees that the nap is over, and does nothing. */
    for (unsigned round = 0; atomic_load(&sleeper->wakers);)
        rq_back_off(&round);
    rq_ring_close(&sleeper->ring);
}

void rq_sleeper_forget(struct rq_sleeper *sleeper)
{
    rq_ring_forget(&sleeper->ring);
}

static bool was_called(struct rq_sleeper *sleeper)
{
    return atomic_load(&sleeper->calls) != sleeper->calls_heard; /* pairs with rq_sleeper_wake() */
}

static bool poll_until(uint64_t deadline, const struct rq_watched *watched)
{
    enum rq_heard heard;
    do {
        uint64_t span = deadline == RQ_FOREVER ? RQ_FOREVER : rq_time_until(deadline, rq_now());
        if (span > LONGEST_WHOLE_POLL_NS && span != RQ_FOREVER)
            span -= span / POLL_LATENESS_DIVISOR;
        heard = rq_doorbell_wait(watched->doorbell, watched->fd, span);
    } while (!heard && !rq_has_passed(deadline));
    if (heard & RQ_HEARD_DOORBELL)
        rq_doorbell_clear(watched->doorbell);
    return heard & RQ_HEARD_WATCHED;
}

static bool sleep_without_ring(struct rq_sleeper *sleeper, uint64_t deadline,
                               const struct rq_watched *watched)
{
    /* Timer slack would add 50 us. It goes only for the sleep: tasks keep their thread's. */
    int slack = deadline == RQ_FOREVER ? 0 : prctl(PR_GET_TIMERSLACK, 0UL, 0UL, 0UL, 0UL);
    if (slack > 1)
        prctl(PR_SET_TIMERSLACK, 1UL, 0UL, 0UL, 0UL);
    /* Write .doorbell, then read .calls; pairs with rq_sleeper_wake(), which does the reverse. */
    atomic_store(&sleeper->doorbell, watched ? watched->doorbell : -1);
    bool ready = false;
    if (!watched)
        rq_futex_wait(&sleeper->calls, sleeper->calls_heard, deadline);
    else if (!was_called(sleeper))
        ready = poll_until(deadline, watched);
    atomic_store(&sleeper->doorbell, -1); /* the next sleeper should not hear this one's calls */
    if (slack > 1)
        prctl(PR_SET_TIMERSLACK, (unsigned long)slack, 0UL, 0UL, 0UL);
    return ready;
}

bool rq_sleeper_sleep(struct rq_sleeper *sleeper, uint64_t deadline,
                      const struct rq_watched *watched)
{
    bool ready, timed_out;
    if (rq_sleeper_has_ring(sleeper)) {
        ready = rq_ring_sleep(&sleeper->ring, deadline, watched ? watched->fd : -1);
        timed_out = rq_ring_take_expiry(&sleeper->ring);
    } else {
        ready = sleep_without_ring(sleeper, deadline, watched);
        timed_out = rq_has_passed(deadline);
    }
    rq_add_relaxed(&sleeper->doorbells, was_called(sleeper));
    rq_add_relaxed(&sleeper->timeouts, timed_out);
    return ready;
}

void rq_sleeper_wake(struct rq_sleeper *sleeper)
{
    unsigned nap = atomic_load(&sleeper->nap); /* pairs with rq_sleeper_announce() */
    if (nap % 2 == 0 || rq_load_relaxed(&sleeper->rung) == nap)
        return;
    atomic_fetch_add(&sleeper->wakers, 1); /* then read .nap; pairs with rq_sleeper_close() */
    if (atomic_load(&sleeper->nap) == nap) {
        atomic_fetch_add(&sleeper->calls, 1); /* then read .doorbell; see sleep_without_ring() */
        int doorbell = atomic_load(&sleeper->doorbell);
        if (doorbell < 0)
            rq_futex_wake(&sleeper->calls);
        else if (!rq_ring_send_wake(&sleeper->ring))
            rq_doorbell_ring(doorbell);
        /* Mark the nap only now, so that no waker counts on one who is preempted half-way. */
        rq_store_relaxed(&sleeper->rung, nap);
    }
    atomic_fetch_sub(&sleeper->wakers, 1);
}
