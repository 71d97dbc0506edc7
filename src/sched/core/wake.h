/* wake.h - how a strand's wait ends. tests/models/wait.pml checks this protocol.
 *
 * The strand opens its park word, and any number of parties may then race to end the wait. The one
 * that closes the word has claimed it. It wakes the strand in a second step, once it has released
 * its locks. The strand cannot leave before that, so the winner may still write results to its
 * stack, and the strand may free the awaited object as soon as it is back.
 *
 *   OPEN --claim--> closed, with a cause --wake--> WOKEN
 *
 * Independently, the strand sets PARKED once it is really asleep: a fiber only after its worker has
 * left its stack. Of PARKED and WOKEN, whoever comes second gets the strand going again. Every step
 * is a read-modify-write of the one word, and pairs with all the others. */
#ifndef RQ_SCHED_CORE_WAKE_H
#define RQ_SCHED_CORE_WAKE_H

#include "sched/core/strand.h"

enum {
    RQ_PARK_OPEN = 1,
    RQ_PARK_PARKED = 2,
    RQ_PARK_WOKEN = 4,
    RQ_PARK_MAY_FAIL = 8, /* the supervisor may end it, if the class has no thread or stack left */
    /* 16 and 32 are flags of the wait; see sched/task/wait.h. */
    RQ_PARK_STOPPABLE = 64,  /* so may a cancel of the scope that the strand listens to */
    RQ_PARK_DETAINED = 128,  /* in place of PARKED, while the supervisor is at the fiber's stack */
    RQ_PARK_ON_THREAD = 256, /* with PARKED: it sleeps on a futex, even if it has a fiber's stack */
    RQ_PARK_CAUSE = 512      /* the unit of the cause: an errno value, or 0 for success */
};

/* Strands that have been claimed and are yet to be woken, the latest first. Zero is empty. */
struct rq_wakes {
    struct rq_item *claimed;
};

static inline void rq_park_open(struct rq_strand *strand, unsigned flags)
{
    rq_assert(!(rq_load_relaxed(&strand->park) & RQ_PARK_OPEN));
    rq_store_release(&strand->park, RQ_PARK_OPEN | flags);
}

/* End the strand's wait with @cause, if it is still open and has all of @flags.
 * Return: whether the caller has won, and must wake the strand. */
static inline bool rq_park_claim(struct rq_strand *strand, unsigned flags, int cause)
{
    flags |= RQ_PARK_OPEN;
    for (unsigned word = rq_load_relaxed(&strand->park); (word & flags) == flags;)
        if (atomic_compare_exchange_weak(&strand->park, &word,
                                         word - RQ_PARK_OPEN + (unsigned)cause * RQ_PARK_CAUSE))
            return true;
    return false;
}

/* The winner's second step. Return: whether the strand is asleep, and so is the caller's to push or
 * to wake. Otherwise it may be gone. */
static inline bool rq_park_release(struct rq_strand *strand)
{
    /* A parked fiber cannot look at the word, so it need not be told. */
    return (strand->is_fiber && rq_load_acquire(&strand->park) & RQ_PARK_PARKED) ||
           atomic_fetch_or(&strand->park, RQ_PARK_WOKEN) & RQ_PARK_PARKED;
}

static inline void rq_wakes_add(struct rq_wakes *wakes, struct rq_strand *strand)
{
    strand->resume.item.next = wakes->claimed;
    wakes->claimed = &strand->resume.item;
}

/* The supervisor: keep a suspended fiber from running, until the second call.
 * Return: false, with nothing to undo, if @strand is not one. */
bool rq_park_detain(struct rq_strand *strand);
void rq_park_undetain(struct rq_strand *strand);

/* With no lock held: wake one claimed strand; or all of @wakes, in the order of their claims. */
void rq_wake_strand(struct rq_strand *strand);
void rq_wake_claimed(struct rq_item *claimed);

static inline void rq_wake(struct rq_wakes *wakes)
{
    struct rq_item *claimed = wakes->claimed;
    wakes->claimed = NULL;
    if (claimed)
        rq_wake_claimed(claimed);
}

#endif
