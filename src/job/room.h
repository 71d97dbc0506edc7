/* room.h - counts the waiting jobs, and wakes submits that wait for room.
 *
 * The queue's own capacity would not do: it would count husks, and refuse retries. */
#ifndef RQ_JOB_ROOM_H
#define RQ_JOB_ROOM_H

#include "job/state.h"

/* With the front's lock held. Departures are read first, so the result is never too low. */
static inline uint64_t rq_jobs_waiting(rq_dispatcher *dispatcher)
{
    struct rq_job_front *front = &dispatcher->front;
    front->departed_seen = atomic_load(&dispatcher->ledger.departed);
    return rq_load_relaxed(&front->accepted) + atomic_load(&front->returned) - front->departed_seen;
}

/* With the front's lock held. It reads the workers' line only when the answer is in doubt. */
static inline bool rq_has_room_for_job(rq_dispatcher *dispatcher)
{
    struct rq_job_front *front = &dispatcher->front;
    uint64_t at_most = rq_load_relaxed(&front->accepted) + rq_load_relaxed(&front->returned) -
                       front->departed_seen;
    return at_most < dispatcher->capacity || rq_jobs_waiting(dispatcher) < dispatcher->capacity;
}

/* With the front's lock held, which it releases meanwhile. Return: as rq_park(). */
int rq_await_room_for_job(rq_dispatcher *dispatcher, uint64_t deadline);

/* With no lock held, as for the next: wake one waiting submit. */
void rq_offer_room_for_job(rq_dispatcher *dispatcher);

/* A job has stopped waiting. */
static inline void rq_job_depart(rq_dispatcher *dispatcher)
{
    /* Write the count, then read the flag; pairs with rq_await_room_for_job(). */
    atomic_fetch_add(&dispatcher->ledger.departed, 1);
    if (rq_unlikely(atomic_load(&dispatcher->ledger.room_is_wanted)))
        rq_offer_room_for_job(dispatcher);
}

#endif
