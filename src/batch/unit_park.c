/* unit_park.c - keeps a waiting unit and a process that drops root from waiting for each other. */
#include "batch/unit_park.h"

#include "base/clock.h"
#include "os/credentials.h"
#include "sched/state.h"

int rq_unit_park(struct rq_list *list, struct rq_lock *lock, uint64_t deadline, rq_qos waker)
{
    rq_label_wait("a batch");
    struct rq_waiter waiter;
    if (!rq_open_loans)
        return rq_park(&waiter, list, lock, deadline, waker);
    bool holds_up = rq_credentials_change_is_waiting();
    uint64_t look_again = rq_min(deadline, rq_after(RQ_GIVE_UP_AFTER_NS));
    int err = rq_park(&waiter, list, lock, look_again, waker);
    if (err != -ETIMEDOUT || look_again == deadline)
        return err;
    return holds_up ? rq_fail(EAGAIN, "the process is waiting for this unit, to change its ids")
                    : 0;
}
