/* mutex.h - what a condition needs of a mutex. */
#ifndef RQ_SYNC_MUTEX_H
#define RQ_SYNC_MUTEX_H

#include "sync/lock_queue.h"

/* Beside QUEUED in the state. */
enum {
    LOCKED = 2,
    RETRYING = 4, /* a waiter is on its way to try again, so an unlock need wake no other */
};

struct RQ_OVERLAY mutex {
    struct wait_queue queue;
    struct rq_holder holder; /* [A] only a caller that finds its own id can rely on it */
    struct rq_lock_users users;
};

/* @id and @place are for its .holder. */
int rq_mutex_contend(struct mutex *mutex, uint64_t id, uint64_t place, uint64_t deadline);

/* Return: the class of the waiter that it has woken, or 0. */
rq_qos rq_mutex_release_slowly(struct mutex *mutex);

static inline bool try_to_acquire(struct mutex *mutex, uint64_t id, uint64_t place)
{
    if (atomic_fetch_or(&mutex->queue.state, LOCKED) & LOCKED)
        return false;
    rq_holder_set(&mutex->holder, id, place);
    return true;
}

static inline int acquire(struct mutex *mutex, uint64_t id, uint64_t place, uint64_t deadline)
{
    return rq_likely(try_to_acquire(mutex, id, place))
               ? 0
               : rq_mutex_contend(mutex, id, place, deadline);
}

static inline bool must_wake(unsigned state)
{
    return (state & (QUEUED | RETRYING)) == QUEUED;
}

/* Return: as rq_mutex_release_slowly(). */
static inline rq_qos release(struct mutex *mutex)
{
    rq_store_relaxed(&mutex->holder.id, 0);
    unsigned state = rq_load_relaxed(&mutex->queue.state);
    return rq_likely(!must_wake(state) && change_state(&mutex->queue, &state, state - LOCKED))
               ? RQ_QOS_UNSET
               : rq_mutex_release_slowly(mutex);
}

#endif
