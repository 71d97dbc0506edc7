/* rwlock.c - read-write locks.
 *
 * The last holder wakes the head of the queue, one writer or the readers up to the next writer, to
 * try again. As with a mutex, running callers may get in first, since a lock that is handed to
 * sleepers makes everyone else sleep too. A waiting writer holds off new readers, and a waiter that
 * has kept losing holds off everyone new. */
#include "sched/task/context.h"
#include "sync/lock_queue.h"

/* Beside QUEUED in the state. Each of the first three says that a count is above zero. */
enum {
    WRITER_WAITS = 2,
    STARVING = 4,
    WAKING = 8, /* the last of those woken will see to the queue, so an unlock need not */
    WRITER = 16,
    READER = 32 /* the unit of their count */
};

/* Callers that have joined the queue, and have neither got the lock nor given up. */
struct waiting {
    unsigned writers, starving, woken;
};

struct RQ_OVERLAY rwlock {
    struct wait_queue queue;
    struct rq_holder writer; /* [A] only a caller that finds its own id can rely on it */
    struct rq_lock_users users;
    struct waiting waiting; /* [G] */
};

_Static_assert(sizeof(struct rwlock) <= sizeof(rq_rwlock), "it must fit");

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

static inline bool try_take(struct wait_queue *queue, unsigned hold)
{
    for (unsigned state = rq_load_relaxed(&queue->state); admits_newcomer(state, hold);)
        if (change_state(queue, &state, state + hold))
            return true;
    return false;
}

static unsigned with_flags(unsigned state, struct waiting waiting)
{
    return (state & ~(unsigned)(WRITER_WAITS | STARVING | WAKING)) |
           (waiting.writers ? WRITER_WAITS : 0) | (waiting.starving ? STARVING : 0) |
           (waiting.woken ? WAKING : 0);
}

static bool has_readers(const void *lock)
{
    return rq_load_relaxed(&((const struct rwlock *)lock)->queue.state) >= READER;
}

/* The next three need the guard. Claim the waiters for whom @state has room.
 * Return: the class of the first, or 0. */
static rq_qos claim_head(struct rwlock *lock, unsigned state, struct rq_wakes *wakes)
{
    rq_qos woken = RQ_QOS_UNSET;
    if (state < WRITER && !(state & WAKING))
        prevent_starving(&lock->queue);
    rq_list_each (link, &lock->queue.waiters) {
        unsigned hold = lock_waiter_of(link)->is_exclusive ? WRITER : READER;
        if (state & WAKING || !has_room(state, hold))
            break;
        if (rq_waiter_claim(rq_waiter_of(link), &lock->queue.waiters, wakes)) {
            lock->waiting.woken++;
            woken = woken ? woken : lock_waiter_of(link)->rank;
            state += hold;
        }
    }
    if (wakes->claimed)
        atomic_fetch_or(&lock->queue.state, WAKING);
    clear_queued_if_empty(&lock->queue);
    return woken;
}

/* The caller is not counted as waiting: take the lock, or else count it.
 * Return: whether it has the lock. */
static bool take_or_count(struct rwlock *lock, unsigned hold, bool woken, bool starving)
{
    struct waiting with_caller = lock->waiting;
    with_caller.writers += hold == WRITER;
    with_caller.starving += starving;
    for (unsigned state = rq_load_relaxed(&lock->queue.state);;) {
        if (woken ? has_room(state, hold) : admits_newcomer(state, hold)) {
            if (change_state(&lock->queue, &state, with_flags(state + hold, lock->waiting)))
                return true;
        } else if (change_state(&lock->queue, &state, with_flags(state | QUEUED, with_caller))) {
            lock->waiting = with_caller;
            return false;
        }
    }
}

static int wait_in_queue(struct rwlock *lock, unsigned hold, uint64_t deadline)
{
    struct wait_queue *queue = &lock->queue;
    struct lock_waiter self = {
        .awaited = {.object = lock, .holder = &lock->writer, .has_readers = has_readers},
        .is_exclusive = hold == WRITER};
    /* One that outranks another of the lock's users holds off newcomers from the start. */
    rq_qos lowest = rq_lowest_user(&lock->users);
    bool outranks = lowest && rq_effective_class(rq_current_strand()) > lowest;
    for (bool woken = false, starving = outranks; !take_or_count(lock, hold, woken, starving);) {
        rq_lock_queue_join(queue, &lock->users, &self, "a read-write lock", woken);
        rq_unlock(&queue->guard);
        int err = sleep_in_queue(queue, &self.wait, &self.waiter, deadline);
        rq_lock(&queue->guard);
        lock->waiting.writers -= hold == WRITER;
        lock->waiting.starving -= starving;
        if (err && err != -EINTR) {
            unsigned state = rq_load_relaxed(&queue->state);
            while (!change_state(queue, &state, with_flags(state, lock->waiting))) {
            }
            return err;
        }
        lock->waiting.woken -= !err;
        woken = true;
        starving |= rq_now() - self.since >= RQ_STARVING_NS;
    }
    return 0;
}

static RQ_NOINLINE int contend(struct rwlock *lock, unsigned hold, uint64_t deadline)
{
    struct wait_queue *queue = &lock->queue;
    if (rq_load_relaxed(&lock->writer.id) == rq_caller_id())
        return rq_fail(EDEADLK, "the caller holds the lock for writing");
    if (rq_has_passed(deadline))
        return rq_fail(ETIMEDOUT, "the deadline passed");
    struct rq_wakes wakes = {0};
    rq_lock(&queue->guard);
    int err = wait_in_queue(lock, hold, deadline);
    claim_head(lock, rq_load_relaxed(&queue->state), &wakes); /* it may have held readers off */
    rq_unlock(&queue->guard);
    rq_wake(&wakes);
    return err;
}

static int null_lock(void)
{
    return rq_fail(EINVAL, "the lock is NULL");
}

/* For a writer, @id is UNOWNED, or 0 for the caller's own. */
static inline int take(rq_rwlock *rwlock, unsigned hold, uint64_t id, bool waits, uint64_t deadline)
{
    struct rwlock *lock = (struct rwlock *)rwlock;
    if (!lock)
        return null_lock();
    struct rq_strand *self = rq_current_strand();
    uint64_t place = rq_before_lock(&lock->users, self, hold == WRITER && !id && deadline);
    int err = 0;
    if (rq_unlikely(!try_take(&lock->queue, hold)))
        err = waits ? contend(lock, hold, deadline) : rq_fail(EBUSY, "the lock is held or awaited");
    if (rq_unlikely(err))
        rq_after_unlock(place, RQ_QOS_UNSET);
    else if (hold == WRITER)
        rq_holder_set(&lock->writer, id ? id : rq_id_of_caller(self), place);
    return err;
}

int rq_rwlock_read_until(rq_rwlock *lock, uint64_t deadline_ns)
{
    return take(lock, READER, 0, true, deadline_ns);
}

int rq_rwlock_write_until(rq_rwlock *lock, uint64_t deadline_ns)
{
    return take(lock, WRITER, 0, true, deadline_ns);
}

int rq_rwlock_write_unowned_until(rq_rwlock *lock, uint64_t deadline_ns)
{
    return take(lock, WRITER, UNOWNED, true, deadline_ns);
}

int rq_rwlock_try_read(rq_rwlock *lock)
{
    return take(lock, READER, 0, false, 0);
}

int rq_rwlock_try_write(rq_rwlock *lock)
{
    return take(lock, WRITER, 0, false, 0);
}

int rq_rwlock_unlock(rq_rwlock *rwlock)
{
    struct rwlock *lock = (struct rwlock *)rwlock;
    if (!lock)
        return null_lock();
    struct wait_queue *queue = &lock->queue;
    unsigned hold = rq_load_relaxed(&queue->state) & WRITER ? WRITER : READER;
    uint64_t place = 0;
    rq_qos woken = RQ_QOS_UNSET;
    if (hold == WRITER) {
        uint64_t writer = rq_load_relaxed(&lock->writer.id);
        if (writer != UNOWNED && writer != rq_caller_id())
            return rq_fail(EPERM, "another caller holds the lock for writing");
        place = rq_load_relaxed(&lock->writer.place);
        rq_store_relaxed(&lock->writer.id, 0);
    }
    struct rq_wakes wakes = {0};
    for (bool done = false; !done;) {
        unsigned state = rq_load_relaxed(&queue->state);
        if (state < hold)
            return rq_fail(EPERM, "nobody holds the lock");
        if (state - hold >= WRITER || (state & (QUEUED | WAKING)) != QUEUED) {
            done = change_state(queue, &state, state - hold);
            continue;
        }
        rq_lock(&queue->guard);
        if ((done = queue->waiters.first))
            woken = claim_head(lock, atomic_fetch_sub(&queue->state, hold) - hold, &wakes);
        rq_unlock(&queue->guard);
    }
    rq_wake(&wakes);
    if (rq_unlikely(woken || place & RQ_PLACE_MOVED_UP))
        rq_after_unlock(place, woken);
    return 0;
}
