/* line.c - waits in a line, and calls waiters out of it. */
#include "sync/line.h"

enum {
    LINGER_ROUNDS = 5 /* 1.2 us in all */
};

bool rq_seat_give_up(struct rq_seat *seat)
{
    rq_lock(&seat->lock);
    bool leaving = seat->leaving = !seat->called;
    rq_unlock(&seat->lock);
    return leaving;
}

int rq_line_wait(struct rq_line *line, struct rq_seat *seat, bool first, uint64_t deadline)
{
    rq_store_relaxed(&seat->lock.held,
                     1); /* so that no waker gets to it before its waiter has parked */
    (first ? rq_list_prepend : rq_list_append)(&line->seats, &seat->link);
    rq_unlock(&line->guard);
    int err = rq_park(&seat->waiter, &seat->parked, &seat->lock, deadline, RQ_QOS_UNSET);
    if (!err)
        rq_seat_vacate(seat);
    if (!err || !rq_seat_give_up(seat))
        return 0;
    rq_lock(&line->guard);
    rq_line_remove(line, seat);
    return err;
}

int rq_line_join(struct rq_line *line, uint64_t deadline)
{
    struct rq_seat seat;
    rq_seat_init(&seat, false);
    int err = rq_line_wait(line, &seat, false, deadline);
    if (err)
        rq_unlock(&line->guard);
    return err;
}

bool rq_line_call(struct rq_line *line, struct rq_seat *seat, struct rq_list *called)
{
    rq_lock(&seat->lock);
    if (seat->leaving) {
        rq_unlock(&seat->lock);
        return false;
    }
    seat->called = true;
    rq_line_remove(line, seat);
    rq_list_append(called, &seat->link);
    return true;
}

unsigned rq_line_call_oldest(struct rq_line *line, unsigned most, struct rq_list *called)
{
    unsigned count = 0;
    rq_list_each (link, &line->seats) {
        if (count == most)
            break;
        count += rq_line_call(line, rq_seat_of(link), called);
    }
    return count;
}

bool rq_line_linger(struct rq_line *line, unsigned *round)
{
    if (*round == LINGER_ROUNDS || rq_load_relaxed(&line->state) & RQ_QUEUED)
        return false;
    rq_back_off(round);
    return true;
}
