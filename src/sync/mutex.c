/* mutex.c - plain and recursive mutexes.
 *
 * An unlock frees the mutex and wakes the first waiter to try again, so a running caller may get
 * in first: handing it to a waiter that is not running yet would make every lock a switch. A
 * waiter that has kept losing for a while, or is of a higher class, is handed it all the same. */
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

/* One waiter at a time is woken, or every CPU would always have one that fights for the mutex. But
 * none is left to depend on a woken one that may be of a lower class, or that a fork() has lost. */
static bool may_outrank_retrier(const struct mutex *mutex)
{
    rq_qos lowest = rq_lowest_user(&mutex->users);
    return rank_of(rq_current_strand()) >
           (lowest ? rq_min(lowest, RQ_QOS_DEFAULT) : RQ_QOS_DEFAULT);
}

/* With the guard held. Return: whether the mutex is locked, and a waiter will be woken in time. */
static bool announce_waiter(struct mutex *mutex, unsigned retrying)
{
    struct wait_queue *queue = &mutex->queue;
    unsigned clear = !queue->waiters.first || may_outrank_retrier(mutex) ? RETRYING : retrying;
    for (unsigned state = rq_load_relaxed(&queue->state); state & LOCKED;)
        if (change_state(queue, &state, (state | QUEUED) & ~clear))
            return true;
    return false;
}

int rq_mutex_contend(struct mutex *mutex, uint64_t id, uint64_t place, uint64_t deadline)
{
    struct wait_queue *queue = &mutex->queue;
    if (id != UNOWNED && rq_load_relaxed(&mutex->holder.id) == id)
        return rq_fail(EDEADLK, "the caller already holds the mutex");
    if (rq_has_passed(deadline))
        return rq_fail(ETIMEDOUT, "the deadline passed");
    struct lock_waiter self = {
        .awaited = {.object = mutex, .holder = &mutex->holder}, .id = id, .place = place};

    for (unsigned retrying = 0; !take_if_free(queue, retrying);) {
        self.is_exclusive = retrying && rq_now() - self.since >= RQ_STARVING_NS;
        rq_lock(&queue->guard);
        bool waits = announce_waiter(mutex, retrying);
        if (waits)
            rq_lock_queue_join(queue, &mutex->users, &self, "a mutex", retrying);
        rq_unlock(&queue->guard);
        if (!waits)
            continue;
        int err = sleep_in_queue(queue, &self.wait, &self.waiter, deadline);
        if (err ? err != -EINTR : self.is_exclusive)
            return err;
        retrying = err ? 0 : RETRYING;
    }
    rq_holder_set(&mutex->holder, id, place);
    return 0;
}

/* With the guard held, so that nobody can join the queue and count on this unlock. */
static rq_qos release_to_first(struct mutex *mutex, struct rq_wakes *wakes)
{
    struct wait_queue *queue = &mutex->queue;
    struct lock_waiter *first = NULL;
    prevent_starving(queue);
    rq_list_each (link, &queue->waiters) {
        if (rq_waiter_claim(rq_waiter_of(link), &queue->waiters, wakes)) {
            first = lock_waiter_of(link);
            break;
        }
    }
    /* The caller would otherwise take it again before a waiter of a higher class is awake. */
    rq_qos own = rq_own_class(rq_current_strand());
    bool hands_over = first && (first->is_exclusive |= first->rank > (own ? own : RQ_QOS_DEFAULT));
    if (hands_over)
        rq_holder_set(&mutex->holder, first->id, first->place);
    unsigned clear = (hands_over ? 0 : LOCKED) | (queue->waiters.first ? 0 : QUEUED);
    unsigned set = first && !hands_over ? RETRYING : 0;
    for (unsigned state = rq_load_relaxed(&queue->state);
         !change_state(queue, &state, (state & ~clear) | set);) {
    }
    return first ? first->rank : RQ_QOS_UNSET;
}

rq_qos rq_mutex_release_slowly(struct mutex *mutex)
{
    struct wait_queue *queue = &mutex->queue;
    struct rq_wakes wakes = {0};
    rq_qos woken = RQ_QOS_UNSET;
    for (bool done = false; !done;) {
        unsigned state = rq_load_relaxed(&queue->state);
        rq_assert(state & LOCKED);
        if (!must_wake(state)) {
            done = change_state(queue, &state, state & ~(unsigned)LOCKED);
            continue;
        }
        rq_lock(&queue->guard);
        if ((done = queue->waiters.first))
            woken = release_to_first(mutex, &wakes);
        rq_unlock(&queue->guard);
    }
    rq_wake(&wakes);
    return woken;
}

/* A fiber moves up only for a call that may wait, and for a lock that it will unlock itself. */
static inline int lock(struct mutex *mutex, struct rq_strand *self, uint64_t id, uint64_t deadline)
{
    uint64_t place = rq_before_lock(&mutex->users, self, id != UNOWNED && deadline);
    int err = acquire(mutex, id, place, deadline);
    if (rq_unlikely(err))
        rq_after_unlock(place, RQ_QOS_UNSET);
    return err;
}

static inline int unlock(struct mutex *mutex)
{
    uint64_t place = rq_load_relaxed(&mutex->holder.place);
    rq_qos woken = release(mutex);
    if (rq_unlikely(woken || place & RQ_PLACE_MOVED_UP))
        rq_after_unlock(place, woken);
    return 0;
}

static int null_mutex(void)
{
    return rq_fail(EINVAL, "the mutex is NULL");
}

static int not_held(void)
{
    return rq_fail(EPERM, "the caller does not hold the mutex");
}

static int try_lock(struct mutex *mutex, uint64_t id)
{
    uint64_t place = rq_before_lock(&mutex->users, rq_current_strand(), false);
    return try_to_acquire(mutex, id, place) ? 0 : rq_fail(EBUSY, "the mutex is locked");
}

int rq_mutex_lock_until(rq_mutex *mutex, uint64_t deadline_ns)
{
    struct rq_strand *self = rq_current_strand();
    return mutex ? lock((struct mutex *)mutex, self, rq_id_of_caller(self), deadline_ns)
                 : null_mutex();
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
    return rq_load_relaxed(&state->holder.id) == rq_caller_id() ? unlock(state) : not_held();
}

int rq_mutex_lock_unowned_until(rq_mutex *mutex, uint64_t deadline_ns)
{
    return mutex ? lock((struct mutex *)mutex, rq_current_strand(), UNOWNED, deadline_ns)
                 : null_mutex();
}

int rq_mutex_unlock_unowned(rq_mutex *mutex)
{
    struct mutex *state = (struct mutex *)mutex;
    if (!state)
        return null_mutex();
    /* Of two that unlock at once, one must fail. The exchange pairs with itself. */
    if (!atomic_compare_exchange_strong(&state->holder.id, &(uint64_t){UNOWNED}, 0))
        return rq_fail(EPERM, "the mutex is not locked, or has an owner");
    return unlock(state);
}

static bool relock(struct recursive_mutex *state, uint64_t caller)
{
    if (rq_load_relaxed(&state->mutex.holder.id) != caller)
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
    return relock(state, caller) ? 0
                                 : lock(&state->mutex, rq_current_strand(), caller, deadline_ns);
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
    if (rq_load_relaxed(&state->mutex.holder.id) != rq_caller_id())
        return not_held();
    if (!state->relocks)
        return unlock(&state->mutex);
    state->relocks--;
    return 0;
}
