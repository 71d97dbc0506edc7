/* mutex.h - what a condition needs of a mutex. */
#ifndef RQ_SYNC_MUTEX_H
#define RQ_SYNC_MUTEX_H

#include "sync/wait_queue.h"

/* Beside QUEUED in the state. */
enum {
    LOCKED = 2,
    RETRYING = 4, /* a waiter is on its way to try again, so an unlock need wake no other */
};

struct RQ_OVERLAY mutex {
    struct wait_queue queue;
    _Atomic uint64_t holder; /* [A] or 0. Only a caller that finds its own id learns anything. */
};

int rq_mutex_contend(struct mutex *mutex, uint64_t holder, uint64_t deadline);
void rq_mutex_release_slowly(struct mutex *mutex);

static inline bool try_to_acquire(struct mutex *mutex, uint64_t holder)
{
    if (atomic_fetch_or(&mutex->queue.state, LOCKED) & LOCKED)
        return false;
    rq_store_relaxed(&mutex->holder, holder);
    return true;
}

static inline int acquire(struct mutex *mutex, uint64_t holder, uint64_t deadline)
{
    return rq_likely(try_to_acquire(mutex, holder)) ? 0 : rq_mutex_contend(mutex, holder, deadline);
}

static inline int release(struct mutex *mutex)
{
    rq_store_relaxed(&mutex->holder, 0);
    if (rq_unlikely(!change_state(&mutex->queue, &(unsigned){LOCKED}, 0)))
        rq_mutex_release_slowly(mutex);
    return 0;
}

#endif
