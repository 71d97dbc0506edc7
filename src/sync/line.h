/* line.h - the waiters of a mutex, condition, read-write lock, semaphore or wait group.
 *
 * A waiter may free the object as soon as its wait ends, and rq_park() ends as soon as it is
 * picked. So each waiter parks on a lock and a list of its own, in its "seat". A waker takes seats
 * out of the line under the guard, finishes with the object, and only then picks them. It holds
 * each seat's lock all the while, and the waiter stays until that is free.
 *
 * Lock order: a condition's guard, its seats, a mutex's guard, its seats. A signal may lock seats
 * under a mutex's guard, but only while that mutex cannot be unlocked.
 * Fields: [C] constant   [G] under the line's guard   [S] under the seat's lock   [A] atomic */
#ifndef RQ_SYNC_LINE_H
#define RQ_SYNC_LINE_H

#include "base/error.h"
#include "sched/park.h"

#include <ringq/sync.h>

/* For the structs that lie over the public ones. */
#define RQ_OVERLAY __attribute__((may_alias))

/* How long a lock's waiter lets others get in first. */
#define RQ_STARVING_NS RQ_MS(1)

/* The lowest bit of .state. It is set exactly while the line has seats, and changes only under
 * the guard (but see cond.c). A releaser that finds it clear needs one compare-and-swap, which is
 * its last touch of the object. One that finds seats under the guard knows that their waiters keep
 * the object. */
enum {
    RQ_QUEUED = 1
};

struct RQ_OVERLAY rq_line {
    atomic_uint state; /* [A] the object's own. A release pairs with the acquisitions after it. */
    struct rq_lock guard;
    struct rq_list seats; /* [G] oldest first */
};

/* It lives on the waiter's stack. */
struct rq_seat {
    struct rq_link link; /* [G] in the line; later its waker's */
    struct rq_lock lock;
    bool called;           /* [S] a waker has taken it out of the line */
    bool leaving;          /* [S] its wait has failed, and it is about to take itself out */
    bool exclusive;        /* [C] a writer's, or of one that must be handed a mutex */
    struct rq_list parked; /* [S] .waiter, or nothing */
    struct rq_waiter waiter;
};

static inline struct rq_seat *rq_seat_of(struct rq_link *link)
{
    return rq_container_of(link, struct rq_seat, link);
}

static inline void rq_seat_init(struct rq_seat *seat, bool exclusive)
{
    atomic_init(&seat->lock.held, 0);
    seat->called = seat->leaving = false;
    seat->exclusive = exclusive;
    seat->parked.first = NULL;
}

/* After a park that succeeded: its waker may still hold the seat. */
static inline void rq_seat_vacate(struct rq_seat *seat)
{
    for (unsigned round = 0; rq_load_acquire(&seat->lock.held);) /* pairs with rq_seats_wake() */
        rq_back_off(&round);
}

/* After a failed park. Return: true if the waiter must take its seat out of the line; false if it
 * was called after all, and then the object may be gone. */
bool rq_seat_give_up(struct rq_seat *seat);

/* Pick and unlock the seats in @called. It does not touch their object. */
static inline void rq_seats_wake(struct rq_list called)
{
    rq_list_each (link, &called) {
        struct rq_seat *seat = rq_seat_of(link);
        struct rq_wakes wakes;
        wakes.count = 0;
        if (seat->parked.first)
            rq_pick(&seat->waiter, &seat->parked, &wakes);
        rq_unlock(&seat->lock);
        rq_wake(&wakes);
    }
}

/* Whether a change from *@seen to @wanted succeeded; if not, *@seen is the state now. */
static inline bool rq_line_change(struct rq_line *line, unsigned *seen, unsigned wanted)
{
    return atomic_compare_exchange_strong(&line->state, seen, wanted);
}

/* With RQ_QUEUED set: put @seat last in the line, or @first, release the guard and wait.
 * Return: 0 once called; else as rq_park(), with the guard held again and the seat taken out. */
int rq_line_wait(struct rq_line *line, struct rq_seat *seat, bool first, uint64_t deadline);

/* rq_line_wait() at the end of the line, for an object to which a waiter's leaving is no news. */
int rq_line_join(struct rq_line *line, uint64_t deadline);

/* With the guard held: take @seat out. Return: false if it is leaving, and stays for now. */
bool rq_line_call(struct rq_line *line, struct rq_seat *seat, struct rq_list *called);

/* With the guard held: call the oldest seats, up to @most. Return: how many. */
unsigned rq_line_call_oldest(struct rq_line *line, unsigned most, struct rq_list *called);

static inline void rq_line_remove(struct rq_line *line, struct rq_seat *seat)
{
    rq_list_remove(&line->seats, &seat->link);
    if (!line->seats.first)
        atomic_fetch_and(&line->state, ~(unsigned)RQ_QUEUED);
}

/* For a releaser that has seen RQ_QUEUED. Return: true with the guard held, if seats are left. */
static inline bool rq_line_lock_if_queued(struct rq_line *line)
{
    rq_lock(&line->guard);
    if (rq_load_acquire(&line->state) & RQ_QUEUED)
        return true;
    rq_unlock(&line->guard);
    return false;
}

static inline void rq_line_unlock_and_wake(struct rq_line *line, struct rq_list called)
{
    rq_unlock(&line->guard);
    rq_seats_wake(called);
}

/* Let a short hold end before joining the line, unless others are in it. Start *@round at 0.
 * Return: false once it is time to join. */
bool rq_line_linger(struct rq_line *line, unsigned *round);

#endif
