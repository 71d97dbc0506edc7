/* wake.c - gets claimed strands going: a fiber is pushed to its class, a thread has a futex. */
#include "sched/core/wake.h"

#include "base/futex.h"

void rq_wake_strand(struct rq_strand *strand)
{
    rq_assert(!rq_locks_held);
    rq_assert(!(rq_load_relaxed(&strand->park) & (RQ_PARK_OPEN | RQ_PARK_WOKEN)));
    bool is_fiber = strand->is_fiber; /* a thread may be gone once it is released */
    if (!rq_park_release(strand))
        return;
    if (!is_fiber) {
        rq_futex_wake(&strand->park);
        return;
    }
    rq_qos lent = rq_load_relaxed(&strand->loan.lent);
    if (rq_unlikely(lent > strand->qos))
        rq_fiber_set_class(strand, lent);
    rq_sched_push(strand->qos, &strand->resume);
}

void rq_wake_claimed(struct rq_item *claimed)
{
    for (struct rq_item *item = rq_items_reverse(claimed).first, *next; item; item = next) {
        next = item->next;
        rq_wake_strand(rq_container_of(item, struct rq_strand, resume.item));
    }
}
