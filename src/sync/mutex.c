/* mutex.c - plain and recursive mutexes.
 *
 * An unlock frees the mutex and wakes the oldest waiter to try again, so a running caller may get
 * in first: handing it to a waiter that is not running yet would make every lock a switch. A
 * waiter that has kept losing for a while is handed the mutex all the same. */
#include "sync/mutex.h"

#include "base/clock.h"
#include "sync/caller.h"

struct RQ_OVERLAY recursive_state {
    struct rq_mutex_state mutex;
    uint64_t relocks; /* the holder's */
};

_Static_assert(sizeof(struct rq_mutex_state) <= sizeof(rq_mutex), "it must fit");
_Static_assert(sizeof(struct recursive_state) <= sizeof(rq_recursive_mutex), "it must fit");

/* @woken is RQ_WAKING for a waiter that has been woken to try again, else 0. */
static bool take_soon(struct rq_line *line, unsigned woken)
{
    unsigned round = 0;
    do {
        for (unsigned state = rq_load_relaxed(&line->state); !(state & RQ_LOCKED);)
            if (rq_line_change(line, &state, (state | RQ_LOCKED) & ~woken))
                return true;
    } while (rq_line_linger(line, &round));
    return false;
}

/* Return: true with the guard held, if the mutex is locked and its unlock will wake a waiter. */
static bool announce_waiter(struct rq_line *line)
{
    rq_lock(&line->guard);
    for (unsigned state = rq_load_relaxed(&line->state); state & RQ_LOCKED;)
        if (rq_line_change(line, &state, (state | RQ_QUEUED) & ~(unsigned)RQ_WAKING))
            return true;
    rq_unlock(&line->guard);
    return false;
}

int rq_mutex_contend(struct rq_mutex_state *mutex, uint64_t holder, uint64_t deadline)
{
    struct rq_line *line = &mutex->line;
    if (!(holder & RQ_UNOWNED) && rq_load_relaxed(&mutex->holder) == holder)
        return rq_fail(EDEADLK, "the caller already holds the mutex");
    uint64_t start = rq_now();
    if (deadline <= start)
        return rq_fail(ETIMEDOUT, "the deadline passed");

    for (unsigned woken = 0; !take_soon(line, woken);) {
        struct rq_seat seat;
        rq_seat_init(&seat, woken && rq_now() - start >= RQ_STARVING_NS);
        if (!announce_waiter(line))
            continue;
        rq_label_wait("a mutex");
        int err = rq_line_wait(line, &seat, woken, deadline);
        if (err) {
            rq_unlock(&line->guard);
            return err;
        }
        if (seat.exclusive)
            break;
        woken = RQ_WAKING;
    }
    rq_store_relaxed(&mutex->holder, holder);
    return 0;
}

static RQ_NOINLINE void release_to_oldest(struct rq_line *line)
{
    struct rq_list called = {0};
    bool found = rq_line_call_oldest(line, 1, &called);
    if (!found || !rq_seat_of(called.first)->exclusive) {
        /* Under the guard, nobody can join the line and so count on this unlock. */
        unsigned state = rq_load_relaxed(&line->state), waking = found ? RQ_WAKING : 0;
        while (!rq_line_change(line, &state, (state & ~(unsigned)RQ_LOCKED) | waking)) {
        }
    }
    rq_line_unlock_and_wake(line, called);
}

/* @state is a guess, which costs less than a look when it is right. */
static inline void release(struct rq_line *line, unsigned state)
{
    for (;;) {
        if ((state & (RQ_QUEUED | RQ_WAKING)) != RQ_QUEUED) {
            if (rq_line_change(line, &state, state & ~(unsigned)RQ_LOCKED))
                return;
        } else if (rq_line_lock_if_queued(line)) {
            release_to_oldest(line);
            return;
        } else {
            state = RQ_LOCKED;
        }
    }
}

void rq_mutex_release_slowly(struct rq_mutex_state *mutex)
{
    /* Their waiters cannot return without the mutex, so the seats last until they are locked. */
    struct rq_list signalled = mutex->signalled;
    mutex->signalled.first = NULL;
    rq_list_each (link, &signalled) {
        rq_lock(&rq_seat_of(link)->lock);
        rq_seat_of(link)->called = true;
    }
    release(&mutex->line, signalled.first ? RQ_LOCKED : rq_load_relaxed(&mutex->line.state));
    rq_seats_wake(signalled);
}

static inline int unlock(struct rq_mutex_state *mutex)
{
    if (!rq_mutex_release_quickly(mutex))
        rq_mutex_release_slowly(mutex);
    return 0;
}

bool rq_mutex_adopt(struct rq_mutex_state *mutex, uint64_t holder)
{
    rq_lock(&mutex->line.guard); /* whoever locked it may be adding to .signalled */
    uint64_t earlier = rq_load_relaxed(&mutex->holder);
    bool adopted =
        earlier & RQ_UNOWNED && atomic_compare_exchange_strong(&mutex->holder, &earlier, holder);
    rq_unlock(&mutex->line.guard);
    return adopted;
}

static int null_mutex(void)
{
    return rq_fail(EINVAL, "the mutex is NULL");
}

static int not_held(void)
{
    return rq_fail(EPERM, "the caller does not hold the mutex");
}

static int try_lock(struct rq_mutex_state *mutex, uint64_t holder)
{
    return rq_mutex_grab(mutex, holder) ? 0 : rq_fail(EBUSY, "the mutex is locked");
}

int rq_mutex_lock_until(rq_mutex *mutex, uint64_t deadline_ns)
{
    if (!mutex)
        return null_mutex();
    return rq_mutex_acquire(rq_mutex_state(mutex), rq_caller_id(), deadline_ns);
}

int rq_mutex_try_lock(rq_mutex *mutex)
{
    return mutex ? try_lock(rq_mutex_state(mutex), rq_caller_id()) : null_mutex();
}

int rq_mutex_unlock(rq_mutex *mutex)
{
    if (!mutex)
        return null_mutex();
    struct rq_mutex_state *state = rq_mutex_state(mutex);
    return rq_load_relaxed(&state->holder) == rq_caller_id() ? unlock(state) : not_held();
}

int rq_mutex_lock_unowned_until(rq_mutex *mutex, uint64_t deadline_ns)
{
    if (!mutex)
        return null_mutex();
    return rq_mutex_acquire(rq_mutex_state(mutex), rq_caller_id() | RQ_UNOWNED, deadline_ns);
}

int rq_mutex_unlock_unowned(rq_mutex *mutex)
{
    if (!mutex)
        return null_mutex();
    struct rq_mutex_state *state = rq_mutex_state(mutex);
    if (rq_load_relaxed(&state->holder) == (rq_caller_id() | RQ_UNOWNED) ||
        rq_mutex_adopt(state, 0))
        return unlock(state);
    return rq_fail(EPERM, "the mutex is not locked, or has an owner");
}

static bool relock(struct recursive_state *state, uint64_t caller)
{
    if (rq_load_relaxed(&state->mutex.holder) != caller)
        return false;
    state->relocks++;
    return true;
}

int rq_recursive_mutex_lock_until(rq_recursive_mutex *mutex, uint64_t deadline_ns)
{
    struct recursive_state *state = (struct recursive_state *)mutex;
    if (!state)
        return null_mutex();
    uint64_t caller = rq_caller_id();
    return relock(state, caller) ? 0 : rq_mutex_acquire(&state->mutex, caller, deadline_ns);
}

int rq_recursive_mutex_try_lock(rq_recursive_mutex *mutex)
{
    struct recursive_state *state = (struct recursive_state *)mutex;
    if (!state)
        return null_mutex();
    uint64_t caller = rq_caller_id();
    return relock(state, caller) ? 0 : try_lock(&state->mutex, caller);
}

int rq_recursive_mutex_unlock(rq_recursive_mutex *mutex)
{
    struct recursive_state *state = (struct recursive_state *)mutex;
    if (!state)
        return null_mutex();
    if (rq_load_relaxed(&state->mutex.holder) != rq_caller_id())
        return not_held();
    if (!state->relocks)
        return unlock(&state->mutex);
    state->relocks--;
    return 0;
}
