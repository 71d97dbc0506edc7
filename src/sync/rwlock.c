/* rwlock.c - read-write locks.
 *
 * The last holder wakes the head of the line, one writer or the readers up to the next writer, to
 * try again. As with a mutex, running callers may get in first, since a lock that is handed to
 * sleepers makes everyone else sleep too. A waiting writer holds off new readers, and a waiter that
 * has kept losing holds off everyone new. */
#include "base/clock.h"
#include "sync/caller.h"
#include "sync/line.h"

#define STAND_BACK_NS RQ_US(3)
#define HASTY_TAKE_NS 100 /* from one to the next */

/* Beside RQ_QUEUED in .line.state. Each of the first three says that a count is above zero. */
enum {
    WRITER_WAITS = 2,
    STARVING = 4,
    WAKING = 8, /* the last of those woken will see to the line, so an unlock need not */
    WRITER = 16,
    READER = 32 /* the unit of their count */
};

/* Callers that have joined the line, and have neither got the lock nor given up. */
struct waiting {
    unsigned writers, starving, woken;
};

struct RQ_OVERLAY rwlock {
    struct rq_line line;
    _Atomic uint64_t writer; /* [A] or 0. Only a caller that finds its own id learns anything. */
    struct waiting waiting;  /* [G] */
};

_Static_assert(sizeof(struct rwlock) <= sizeof(rq_rwlock), "it must fit");

/* Of this thread's calls, since the last race that it lost. */
static RQ_THREAD_LOCAL struct pace {
    uint64_t since, takes;
} pace;

/* Whether the holders in @state leave room for @hold, which is WRITER or READER. */
static bool has_room(unsigned state, unsigned hold)
{
    return hold == WRITER ? state < WRITER : !(state & WRITER) && state + READER > state;
}

static bool admits_newcomer(unsigned state, unsigned hold)
{
    return has_room(state, hold) &&
           !(state & (hold == WRITER ? STARVING : STARVING | WRITER_WAITS));
}

static inline bool try_take(struct rq_line *line, unsigned hold)
{
    for (unsigned state = rq_load_relaxed(&line->state); admits_newcomer(state, hold);)
        if (rq_line_change(line, &state, state + hold))
            return true;
    return false;
}

static unsigned with_flags(unsigned state, struct waiting waiting)
{
    return (state & ~(unsigned)(WRITER_WAITS | STARVING | WAKING)) |
           (waiting.writers ? WRITER_WAITS : 0) | (waiting.starving ? STARVING : 0) |
           (waiting.woken ? WAKING : 0);
}

/* With the guard held; releases it. Wake those for whom @state has room. */
static void wake_head(struct rwlock *lock, unsigned state)
{
    struct rq_list called = {0};
    rq_list_each (link, &lock->line.seats) {
        unsigned hold = rq_seat_of(link)->exclusive ? WRITER : READER;
        if (state & WAKING || !has_room(state, hold))
            break;
        if (rq_line_call(&lock->line, rq_seat_of(link), &called)) {
            lock->waiting.woken++;
            state += hold;
        }
    }
    if (called.first)
        atomic_fetch_or(&lock->line.state, WAKING);
    rq_line_unlock_and_wake(&lock->line, called);
}

/* With the guard held, and the caller not counted as waiting: take the lock, or else count it.
 * Return: whether it has the lock. */
static bool take_or_wait(struct rwlock *lock, unsigned hold, bool woken, bool starving)
{
    struct waiting with_caller = lock->waiting;
    with_caller.writers += hold == WRITER;
    with_caller.starving += starving;
    for (unsigned state = rq_load_relaxed(&lock->line.state);;) {
        if (woken ? has_room(state, hold) : admits_newcomer(state, hold)) {
            if (rq_line_change(&lock->line, &state, with_flags(state + hold, lock->waiting)))
                return true;
        } else if (rq_line_change(&lock->line, &state,
                                  with_flags(state | RQ_QUEUED, with_caller))) {
            lock->waiting = with_caller;
            return false;
        }
    }
}

/* Called with the guard held, and returns so. */
static int wait_in_line(struct rwlock *lock, unsigned hold, uint64_t start, uint64_t deadline)
{
    struct rq_line *line = &lock->line;
    for (bool woken = false, starving = false; !take_or_wait(lock, hold, woken, starving);) {
        struct rq_seat seat;
        rq_seat_init(&seat, hold == WRITER);
        rq_label_wait("a read-write lock");
        int err = rq_line_wait(line, &seat, woken, deadline);
        if (!err)
            rq_lock(&line->guard);
        lock->waiting.writers -= hold == WRITER;
        lock->waiting.starving -= starving;
        if (err) {
            unsigned state = rq_load_relaxed(&line->state);
            while (!rq_line_change(line, &state, with_flags(state, lock->waiting))) {
            }
            return err;
        }
        lock->waiting.woken--;
        woken = true;
        starving = rq_now() - start >= RQ_STARVING_NS;
    }
    return 0;
}

static RQ_NOINLINE int contend(struct rwlock *lock, unsigned hold, uint64_t deadline)
{
    struct rq_line *line = &lock->line;
    if (rq_load_relaxed(&lock->writer) == rq_caller_id())
        return rq_fail(EDEADLK, "the caller holds the lock for writing");
    uint64_t start = rq_now();
    if (deadline <= start)
        return rq_fail(ETIMEDOUT, "the deadline passed");
    for (unsigned round = 0; rq_line_linger(line, &round);)
        if (try_take(line, hold))
            return 0;

    rq_lock(&line->guard);
    int err = wait_in_line(lock, hold, start, deadline);
    wake_head(lock,
              rq_load_relaxed(&line->state)); /* the caller may have been holding readers off */
    return err;
}

/* The caller has lost a race with another CPU. If it does little but take locks, both get further
 * when each has a run with the lock in its own cache. */
static RQ_NOINLINE void stand_back(uint64_t deadline)
{
    uint64_t now = rq_now();
    if (now - pace.since < pace.takes * HASTY_TAKE_NS && deadline > now + STAND_BACK_NS) {
        rq_busy_wait(STAND_BACK_NS);
        now += STAND_BACK_NS;
    }
    pace = (struct pace){.since = now};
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
    unsigned state = rq_load_relaxed(&lock->line.state);
    bool is_open = admits_newcomer(state, hold);
    int err = 0;
    pace.takes++;
    if (rq_unlikely(!is_open || !rq_line_change(&lock->line, &state, state + hold))) {
        if (is_open && waits)
            stand_back(deadline);
        if (!try_take(&lock->line, hold))
            err = waits ? contend(lock, hold, deadline)
                        : rq_fail(EBUSY, "the lock is held or awaited");
    }
    if (!err && writer)
        rq_store_relaxed(&lock->writer, writer);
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

int rq_rwlock_write_unowned_until(rq_rwlock *lock, uint64_t deadline_ns)
{
    int err = rq_rwlock_write_until(lock, deadline_ns);
    if (!err)
        rq_store_relaxed(&((struct rwlock *)lock)->writer, 0);
    return err;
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
        unsigned state = rq_load_relaxed(&line->state), hold = state & WRITER ? WRITER : READER;
        if (state < hold)
            return rq_fail(EPERM, "nobody holds the lock");
        if (hold == WRITER)
            rq_store_relaxed(&((struct rwlock *)lock)->writer, 0);
        if (state - hold >= WRITER || (state & (RQ_QUEUED | WAKING)) != RQ_QUEUED) {
            if (rq_line_change(line, &state, state - hold))
                return 0;
        } else if (rq_line_lock_if_queued(line)) {
            wake_head((struct rwlock *)lock, atomic_fetch_sub(&line->state, hold) - hold);
            return 0;
        }
    }
}
