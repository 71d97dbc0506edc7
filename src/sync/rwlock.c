/* rwlock.c - read-write locks. While anyone waits, the lock passes only to the head of the line:
 * one writer, or the readers up to the next writer. */
#include "base/clock.h"
#include "sync/caller.h"
#include "sync/line.h"

/* Beside RQ_QUEUED in .line.state: a writer, or a count of readers. */
enum {
    WRITER = 2,
    READER = 4
};

struct RQ_OVERLAY rwlock {
    struct rq_line line;
    _Atomic uint64_t writer; /* [A] or 0. Only a caller that finds its own id learns anything. */
};

_Static_assert(sizeof(struct rwlock) <= sizeof(rq_rwlock), "it must fit");

/* Whether the holders in @state leave room for @hold, which is WRITER or READER. */
static bool admits(unsigned state, unsigned hold)
{
    return hold == WRITER ? state <= RQ_QUEUED : !(state & WRITER) && state + READER > state;
}

static inline bool try_take(struct rq_line *line, unsigned hold)
{
    for (unsigned state = rq_peek(&line->state); !(state & RQ_QUEUED) && admits(state, hold);)
        if (rq_line_change(line, &state, state + hold))
            return true;
    return false;
}

/* With the guard held; releases it. Each hold is counted before its seat is called, because
 * calling the last seat lets newcomers in. */
static void admit_waiters(struct rq_line *line)
{
    struct rq_list called = {0};
    rq_list_each (link, &line->seats) {
        unsigned hold = rq_seat_of(link)->exclusive ? WRITER : READER;
        if (!admits(atomic_load(&line->state), hold))
            break;
        atomic_fetch_add(&line->state, hold);
        if (!rq_line_call(line, rq_seat_of(link), &called))
            atomic_fetch_sub(&line->state, hold);
    }
    rq_line_unlock_and_wake(line, called);
}

static RQ_NOINLINE int contend(struct rwlock *lock, unsigned hold, uint64_t deadline)
{
    struct rq_line *line = &lock->line;
    if (rq_peek(&lock->writer) == rq_caller_id())
        return rq_fail(EDEADLK, "the caller holds the lock for writing");
    if (rq_has_passed(deadline))
        return rq_fail(ETIMEDOUT, "the deadline passed");
    for (unsigned round = 0; rq_line_linger(line, &round);)
        if (try_take(line, hold))
            return 0;

    rq_lock(&line->guard);
    unsigned state = rq_peek(&line->state);
    bool waits;
    do {
        waits = state & RQ_QUEUED || !admits(state, hold);
    } while (!rq_line_change(line, &state, waits ? state | RQ_QUEUED : state + hold));
    if (!waits) {
        rq_unlock(&line->guard);
        return 0;
    }
    struct rq_seat seat;
    rq_seat_init(&seat, hold == WRITER);
    rq_list_append(&line->seats, &seat.link);
    int err = rq_line_wait(line, &seat, deadline);
    if (err)
        admit_waiters(line); /* a writer that gives up may have held readers off */
    return err;
}

static int null_lock(void)
{
    return rq_fail(EINVAL, "the lock is NULL");
}

static inline int take(rq_rwlock *rwlock, unsigned hold, bool waits, uint64_t deadline)
{
    struct rwlock *lock = (struct rwlock *)rwlock;
    if (!lock)
        return null_lock();
    uint64_t writer = hold == WRITER ? rq_caller_id() : 0;
    int err = 0;
    if (!try_take(&lock->line, hold))
        err = waits ? contend(lock, hold, deadline) : rq_fail(EBUSY, "the lock is held or awaited");
    if (!err && writer)
        rq_poke(&lock->writer, writer);
    return err;
}

int rq_rwlock_read_until(rq_rwlock *lock, uint64_t deadline_ns)
{
    return take(lock, READER, true, deadline_ns);
}

int rq_rwlock_write_until(rq_rwlock *lock, uint64_t deadline_ns)
{
    return take(lock, WRITER, true, deadline_ns);
}

int rq_rwlock_try_read(rq_rwlock *lock)
{
    return take(lock, READER, false, 0);
}

int rq_rwlock_try_write(rq_rwlock *lock)
{
    return take(lock, WRITER, false, 0);
}

int rq_rwlock_unlock(rq_rwlock *lock)
{
    if (!lock)
        return null_lock();
    struct rq_line *line = &((struct rwlock *)lock)->line;
    for (;;) {
        unsigned state = rq_peek(&line->state), hold = state & WRITER ? WRITER : READER;
        if (state < hold)
            return rq_fail(EPERM, "nobody holds the lock");
        if (hold == WRITER)
            rq_poke(&((struct rwlock *)lock)->writer, 0);
        if (state - hold != RQ_QUEUED) {
            if (rq_line_change(line, &state, state - hold))
                return 0;
        } else if (rq_line_lock_if_queued(line)) {
            atomic_fetch_sub(&line->state, hold);
            admit_waiters(line);
            return 0;
        }
    }
}
