/* cond.c - condition variables.
 *
 * A signal from the holder of the waiter's mutex wakes nobody. It moves the seat to the mutex, and
 * the unlock does the waking, so the waiter does not get up only to find the mutex locked. A waiter
 * whose time is up takes the mutex first and gives up its seat second, so it cannot race that.
 * A fiber that would run next on the signaller's own worker needs none of this, and is just woken.
 */
#include "sched/fiber.h"
#include "sync/caller.h"
#include "sync/mutex.h"

#include <limits.h>

struct cond_seat {
    struct rq_seat seat;
    struct rq_mutex_state *mutex; /* [C] */
    struct rq_line *line;         /* [C] */
    struct rq_opening opening;    /* enters the line, then unlocks the mutex */
    bool has_entered;             /* the opening's */
};

_Static_assert(sizeof(struct rq_line) <= sizeof(rq_cond), "it must fit");

static int null_cond(void)
{
    return rq_fail(EINVAL, "the condition is NULL");
}

/* Nobody else touches an empty line: other waiters lack the mutex, and signals look no further
 * than RQ_QUEUED. Both accesses pair with those in line.h. */
static void enter_line(struct rq_line *line, struct rq_seat *seat)
{
    bool guarded = rq_load_acquire(&line->state) & RQ_QUEUED;
    if (guarded)
        rq_lock(&line->guard);
    rq_list_append(&line->seats, &seat->link);
    rq_store_release(&line->state, RQ_QUEUED);
    if (guarded)
        rq_unlock(&line->guard);
}

static bool begin_opening(struct rq_opening *opening)
{
    struct cond_seat *own = rq_container_of(opening, struct cond_seat, opening);
    if (!(own->has_entered = !(rq_load_acquire(&own->line->state) & RQ_QUEUED)))
        return false;
    enter_line(own->line, &own->seat);
    return rq_mutex_release_quickly(own->mutex);
}

static void finish_opening(struct rq_opening *opening)
{
    struct cond_seat *own = rq_container_of(opening, struct cond_seat, opening);
    if (!own->has_entered)
        enter_line(own->line, &own->seat);
    rq_mutex_release_slowly(own->mutex);
}

int rq_cond_wait_until(rq_cond *cond, rq_mutex *mutex, uint64_t deadline_ns)
{
    struct rq_line *line = (struct rq_line *)cond;
    if (!line || !mutex)
        return line ? rq_fail(EINVAL, "the mutex is NULL") : null_cond();
    struct cond_seat own;
    own.mutex = rq_mutex_state(mutex);
    uint64_t caller = rq_caller_id(), holder = rq_load_relaxed(&own.mutex->holder);
    if ((holder & ~RQ_UNOWNED) != caller &&
        !rq_mutex_adopt(own.mutex, holder = caller | RQ_UNOWNED))
        return rq_fail(EPERM, "the caller does not hold the mutex");

    rq_seat_init(&own.seat, false);
    own.line = line;
    own.opening = (struct rq_opening){begin_opening, finish_opening};
    rq_store_relaxed(&own.mutex->holder,
                     0); /* it may be back, and want the mutex, before the unlock */
    rq_label_wait("a condition");
    int err = rq_park_unseen(&own.seat.waiter, &own.seat.parked, &own.seat.lock, deadline_ns,
                             &own.opening);
    if (!err)
        rq_seat_vacate(&own.seat);
    /* Its seat may still be in the line, and call_for_next() would pick a wait for RQ_FOREVER. */
    while (rq_mutex_acquire(own.mutex, holder, RQ_WITHOUT_FAIL)) {
    }
    if (!err || !rq_seat_give_up(&own.seat))
        return 0;
    rq_lock(&line->guard);
    rq_line_remove(line, &own.seat);
    rq_unlock(&line->guard);
    return err == -ETIMEDOUT ? rq_fail(ETIMEDOUT, "the deadline passed")
                             : rq_fail(EAGAIN, "the wait could get no thread or stack");
}

/* With the guard held. Return: whether the caller holds @mutex, and may add to its .signalled.
 * If the mutex is unowned, its guard is then held too, which keeps others from unlocking it. */
static bool pin_if_held(struct rq_mutex_state *mutex, uint64_t caller)
{
    uint64_t holder = rq_load_relaxed(&mutex->holder);
    if (holder != (caller | RQ_UNOWNED))
        return holder == caller;
    rq_lock(&mutex->line.guard);
    if (rq_load_relaxed(&mutex->holder) == holder)
        return true;
    rq_unlock(&mutex->line.guard);
    return false;
}

static inline struct cond_seat *oldest_of(struct rq_line *line)
{
    return rq_container_of(line->seats.first, struct cond_seat, seat.link);
}

/* With the guard held: take the oldest seat out of the line, without its lock. */
static inline struct rq_link *unseat_oldest(struct rq_line *line)
{
    struct rq_link *oldest = line->seats.first;
    rq_list_remove(&line->seats, oldest);
    if (!line->seats.first)
        rq_store_release(&line->state, 0); /* then enter_line() needs no guard */
    return oldest;
}

/* Called with the guard held and seats in the line, and releases it. */
static RQ_NOINLINE void call_waiters(struct rq_line *line, unsigned most)
{
    struct rq_mutex_state *mutex = oldest_of(line)->mutex;
    bool held = pin_if_held(mutex, rq_caller_id());
    bool pinned = held && rq_load_relaxed(&mutex->holder) & RQ_UNOWNED;
    struct rq_list called = {0};
    if (!held)
        rq_line_call_oldest(line, most, &called);
    for (; held && most && line->seats.first; most--)
        rq_list_append(&mutex->signalled, unseat_oldest(line));
    rq_unlock(&line->guard);
    if (pinned)
        rq_unlock(&mutex->line.guard);
    rq_seats_wake(called);
}

/* Called as call_waiters(). Return: false, with the guard still held, if it has done nothing. */
static inline bool call_for_next(struct rq_line *line)
{
    struct rq_fiber *fiber = oldest_of(line)->seat.waiter.fiber;
    if (!fiber || !rq_fiber_pick_for_next(fiber))
        return false;
    unseat_oldest(line);
    rq_unlock(&line->guard);
    rq_fiber_wake(fiber);
    return true;
}

static inline int end_waits(rq_cond *cond, unsigned most)
{
    struct rq_line *line = (struct rq_line *)cond;
    if (!line)
        return null_cond();
    if (rq_load_relaxed(&line->state) && rq_line_lock_if_queued(line) &&
        !(most == 1 && call_for_next(line)))
        call_waiters(line, most);
    return 0;
}

int rq_cond_signal(rq_cond *cond)
{
    return end_waits(cond, 1);
}

int rq_cond_broadcast(rq_cond *cond)
{
    return end_waits(cond, UINT_MAX);
}

static bool is_leaving(struct rq_seat *seat)
{
    rq_lock(&seat->lock);
    bool leaving = seat->leaving;
    rq_unlock(&seat->lock);
    return leaving;
}

/* A broadcast leaves behind only those that are leaving. They are running, and need no lock but
 * the guard. */
int rq_cond_destroy(rq_cond *cond)
{
    struct rq_line *line = (struct rq_line *)cond;
    if (!line)
        return null_cond();
    for (unsigned round = 0; rq_line_lock_if_queued(line); rq_back_off(&round)) {
        bool leaving = is_leaving(rq_seat_of(line->seats.first));
        rq_unlock(&line->guard);
        if (!leaving)
            return rq_fail(EBUSY, "the condition has a waiter");
    }
    return 0;
}
