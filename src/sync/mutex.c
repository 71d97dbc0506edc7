/* mutex.c - plain and recursive mutexes.
 *
 * An unlock frees the mutex and wakes the oldest waiter to try again, so a running caller may get
 * in first: handing it to a waiter that is not running yet would make every lock a switch. A
 * waiter that has kept losing for a while is handed the mutex all the same. */
#include "sync/mutex.h"

#include "sched/task/context.h"

struct RQ_OVERLAY recursive_mutex {
    struct mutex mutex;
    uint64_t relocks; /* the holder's */
};

_Static_assert(sizeof(struct mutex) <= sizeof(rq_mutex), "it must fit");
_Static_assert(sizeof(struct recursive_mutex) <= sizeof(rq_recursive_mutex), "it must fit");

/* @retrying is RETRYING for a waiter that has been woken to try again, else 0. */
static bool take_if_free(struct wait_queue *queue, unsigned retrying)
{
    for (unsigned state = rq_load_relaxed(&queue->state); !(state & LOCKED);)
        if (change_state(queue, &state, (state | LOCKED) & ~retrying))
            return true;
    return false;
}

/* With the guard held. Return: whether the mutex is locked, and its unlock will wake a waiter. */
static bool announce_waiter(struct wait_queue *queue)
{
    for (unsigned state = rq_load_relaxed(&queue->state); state & LOCKED;)
        if (change_state(queue, &state, (state | QUEUED) & ~(unsigned)RETRYING))
            return true;
    return false;
}

int rq_mutex_contend(struct mutex *mutex, uint64_t holder, uint64_t deadline)
{
    struct wait_queue *queue = &mutex->queue;
    if (holder != UNOWNED && rq_load_relaxed(&mutex->holder) == holder)
        return rq_fail(EDEADLK, "the caller already holds the mutex");
    uint64_t start = rq_now();
    if (deadline <= start)
        return rq_fail(ETIMEDOUT, "the deadline passed");

    for (unsigned retrying = 0; !take_if_free(queue, retrying);) {
        struct rq_wait wait;
        struct lock_waiter self = {.is_exclusive = retrying && rq_now() - start >= RQ_STARVING_NS};
        rq_lock(&queue->guard);
        bool waits = announce_waiter(queue);
        if (waits) {
            rq_wait_begin(&wait, "a mutex", 0);
            join_queue(queue, &wait, &self.waiter, retrying);
        }
        rq_unlock(&queue->guard);
        if (!waits)
            continue;
        int err = sleep_in_queue(queue, &wait, &self.waiter, deadline);
        if (err)
            return err;
        if (self.is_exclusive)
            break;
        retrying = RETRYING;
    }
    rq_store_relaxed(&mutex->holder, holder);
    return 0;
}

/* With the guard held, so that nobody can join the queue and count on this unlock. */
static void release_to_oldest(struct wait_queue *queue, struct rq_wakes *wakes)
{
    bool hands_over = false;
    rq_list_each (link, &queue->waiters) {
        if (rq_waiter_claim(rq_waiter_of(link), &queue->waiters, wakes)) {
            hands_over = lock_waiter_of(link)->is_exclusive;
            break;
        }
    }
    unsigned clear = (hands_over ? 0 : LOCKED) | (queue->waiters.first ? 0 : QUEUED);
    unsigned set = wakes->claimed && !hands_over ? RETRYING : 0;
    for (unsigned state = rq_load_relaxed(&queue->state);
         !change_state(queue, &state, (state & ~clear) | set);) {
    }
}

void rq_mutex_release_slowly(struct mutex *mutex)
{
    struct wait_queue *queue = &mutex->queue;
    struct rq_wakes wakes = {0};
    for (bool done = false; !done;) {
        unsigned state = rq_load_relaxed(&queue->state);
        rq_assert(state & LOCKED);
        if ((state & (QUEUED | RETRYING)) != QUEUED) {
            done = change_state(queue, &state, state & ~(unsigned)LOCKED);
            continue;
        }
        rq_lock(&queue->guard);
        if ((done = queue->waiters.first))
            release_to_oldest(queue, &wakes);
        rq_unlock(&queue->guard);
    }
    rq_wake(&wakes);
}

static int null_mutex(void)
{
    return rq_fail(EINVAL, "the mutex is NULL");
}

static int not_held(void)
{
    return rq_fail(EPERM, "the caller does not hold the mutex");
}

static int try_lock(struct mutex *mutex, uint64_t holder)
{
    return try_to_acquire(mutex, holder) ? 0 : rq_fail(EBUSY, "the mutex is locked");
}

int rq_mutex_lock_until(rq_mutex *mutex, uint64_t deadline_ns)
{
    return mutex ? acquire((struct mutex *)mutex, rq_caller_id(), deadline_ns) : null_mutex();
}

int rq_mutex_try_lock(rq_mutex *mutex)
{
    return mutex ? try_lock((struct mutex *)mutex, rq_caller_id()) : null_mutex();
}

int rq_mutex_unlock(rq_mutex *mutex)
{
    struct mutex *state = (struct mutex *)mutex;
    if (!state)
        return null_mutex();
    return rq_load_relaxed(&state->holder) == rq_caller_id() ? release(state) : not_held();
}

int rq_mutex_lock_unowned_until(rq_mutex *mutex, uint64_t deadline_ns)
{
    return mutex ? acquire((struct mutex *)mutex, UNOWNED, deadline_ns) : null_mutex();
}

int rq_mutex_unlock_unowned(rq_mutex *mutex)
{
    struct mutex *state = (struct mutex *)mutex;
    if (!state)
        return null_mutex();
    /* Of two that unlock at once, one must fail. The exchange pairs with itself. */
    if (!atomic_compare_exchange_strong(&state->holder, &(uint64_t){UNOWNED}, 0))
        return rq_fail(EPERM, "the mutex is not locked, or has an owner");
    return release(state);
}

static bool relock(struct recursive_mutex *state, uint64_t caller)
{
    if (rq_load_relaxed(&state->mutex.holder) != caller)
        return false;
    state->relocks++;
    return true;
}

int rq_recursive_mutex_lock_until(rq_recursive_mutex *mutex, uint64_t deadline_ns)
{
    struct recursive_mutex *state = (struct recursive_mutex *)mutex;
    if (!state)
        return null_mutex();
    uint64_t caller = rq_caller_id();
    return relock(state, caller) ? 0 : acquire(&state->mutex, caller, deadline_ns);
}

int rq_recursive_mutex_try_lock(rq_recursive_mutex *mutex)
{
    struct recursive_mutex *state = (struct recursive_mutex *)mutex;
    if (!state)
        return null_mutex();
    uint64_t caller = rq_caller_id();
    return relock(state, caller) ? 0 : try_lock(&state->mutex, caller);
}

int rq_recursive_mutex_unlock(rq_recursive_mutex *mutex)
{
    struct recursive_mutex *state = (struct recursive_mutex *)mutex;
    if (!state)
        return null_mutex();
    if (rq_load_relaxed(&state->mutex.holder) != rq_caller_id())
        return not_held();
    if (!state->relocks)
        return release(&state->mutex);
    state->relocks--;
    return 0;
}
