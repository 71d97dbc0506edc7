/* wake.c - gets claimed strands going: a fiber is pushed to its class, a thread has a futex. */
#include "sched/core/wake.h"

#include "base/futex.h"
#include "sched/core/dispatch.h"

/* Return: whether it is a fiber that the caller must push. */
static inline bool release(struct rq_strand *strand)
{
    rq_assert(!rq_locks_held);
    rq_assert(!(rq_load_relaxed(&strand->park) & (RQ_PARK_OPEN | RQ_PARK_WOKEN)));
    bool is_fiber = strand->is_fiber; /* a thread may be gone once it is released */
    if (!rq_park_release(strand))
        return false;
    if (!is_fiber) {
        rq_futex_wake(&strand->park);
        return false;
    }
    rq_qos lent = rq_load_relaxed(&strand->loan.lent);
    if (rq_unlikely(lent > strand->qos))
        rq_fiber_set_class(strand, lent);
    return true;
}

void rq_wake_strand(struct rq_strand *strand)
{
    if (release(strand))
        rq_sched_push(strand->qos, &strand->resume);
}

/* With PARKED cleared it looks as if a worker were still on the fiber's stack. So whoever ends the
 * wait meanwhile leaves the push to the supervisor, and nobody waits. DETAINED tells `ringq dump`
 * that it is still asleep. */
bool rq_park_detain(struct rq_strand *strand)
{
    unsigned word = atomic_load(&strand->park), asleep = RQ_PARK_OPEN | RQ_PARK_PARKED;
    return (word & (asleep | RQ_PARK_ON_THREAD)) == asleep &&
           atomic_compare_exchange_strong(&strand->park, &word,
                                          word - RQ_PARK_PARKED + RQ_PARK_DETAINED);
}

void rq_park_undetain(struct rq_strand *strand)
{
    if (atomic_fetch_xor(&strand->park, RQ_PARK_PARKED | RQ_PARK_DETAINED) & RQ_PARK_WOKEN)
        rq_sched_push(strand->qos, &strand->resume);
}

static struct rq_strand *strand_of(struct rq_item *item)
{
    return rq_container_of(item, struct rq_strand, resume.item);
}

static void push_held(rq_qos qos, struct rq_chain *fibers)
{
    if (fibers->count)
        rq_sched_push_all(qos, *fibers);
    *fibers = (struct rq_chain){0};
}

/* A push may wake a worker that takes the caller's CPU for a whole slice. So fibers are pushed
 * together, and none is left where no worker can get at it. */
static RQ_NOINLINE void wake_several(struct rq_item *claimed)
{
    struct rq_chain fibers = {0};
    rq_qos qos = RQ_QOS_UNSET;
    for (struct rq_item *item = rq_items_reverse(claimed).first, *next; item; item = next) {
        next = item->next;
        if (!strand_of(item)->is_fiber)
            push_held(qos, &fibers);
        if (!release(strand_of(item)))
            continue;
        if (strand_of(item)->qos != qos || fibers.count == RQ_WAKES_AT_ONCE)
            push_held(qos, &fibers);
        qos = strand_of(item)->qos;
        rq_chain_append(&fibers, rq_chain_of(item));
    }
    push_held(qos, &fibers);
}

void rq_wake_claimed(struct rq_item *claimed)
{
    if (claimed->next)
        wake_several(claimed);
    else
        rq_wake_strand(strand_of(claimed));
}
