/* unit_park.c - keeps a waiting unit and a process that drops root from waiting for each other. */
#include "batch/unit_park.h"

#include "base/tuning.h"
#include "os/credentials.h"

int rq_unit_park(struct rq_list *queue, struct rq_lock *lock, unsigned flags, uint64_t deadline,
                 rq_qos waker)
{
    struct rq_wait wait = {.what = "a batch", .flags = RQ_WAIT_MAY_FAIL | flags, .waker = waker};
    if (!rq_impersonations)
        return rq_wait_in(queue, lock, wait, deadline);
    uint64_t look_again = rq_min(deadline, rq_after(RQ_GIVE_UP_AFTER_NS));
    bool holds_up = rq_credentials_change_is_waiting();
    int err = rq_wait_in(queue, lock, wait, look_again);
    if (err != -ETIMEDOUT || look_again == deadline || !rq_has_passed(look_again))
        return err;
    return holds_up ? rq_fail(EAGAIN, "the process is waiting for this unit, to change its ids")
                    : 0;
}
