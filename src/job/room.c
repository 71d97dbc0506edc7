/* room.c - the two halves of a wait for room. */
#include "job/room.h"

int rq_await_room_for_job(rq_dispatcher *dispatcher, uint64_t deadline)
{
    struct rq_job_front *front = &dispatcher->front;
    /* Write the flag, then read the count; pairs with rq_job_depart(). */
    atomic_store(&dispatcher->ledger.room_is_wanted, true);
    if (rq_has_room_for_job(dispatcher)) {
        atomic_store(&dispatcher->ledger.room_is_wanted, front->room_wanted.first != NULL);
        return 0;
    }
    rq_label_wait("room for a job");
    int err = rq_park(&(struct rq_waiter){0}, &front->room_wanted, &front->lock, deadline,
                      dispatcher->queue->usual_qos);
    rq_lock(&front->lock);
    return err;
}

void rq_offer_room_for_job(rq_dispatcher *dispatcher)
{
    struct rq_job_front *front = &dispatcher->front;
    struct rq_wakes wakes = {0};
    rq_lock(&front->lock);
    if (front->room_wanted.first)
        rq_pick(rq_waiter_of(front->room_wanted.first), &front->room_wanted, &wakes);
    atomic_store(&dispatcher->ledger.room_is_wanted, front->room_wanted.first != NULL);
    rq_unlock(&front->lock);
    rq_wake(&wakes);
}
