/* mutex.h - what a condition needs of a mutex. */
#ifndef RQ_SYNC_MUTEX_H
#define RQ_SYNC_MUTEX_H

#include "sync/line.h"

/* Beside RQ_QUEUED in .line.state. */
enum {
    RQ_LOCKED = 2,
    RQ_WAKING = 4, /* a waiter is on its way to try again, so an unlock need wake no other */
};

/* In .holder, beside the id of whoever locked it: anyone may unlock. */
#define RQ_UNOWNED (UINT64_C(1) << 63)

struct RQ_OVERLAY rq_mutex_state {
    struct rq_line line;
    _Atomic uint64_t holder; /* [A] or 0. Only a caller that finds its own id learns anything. */
    /* The holder's: seats that it has signalled, for the unlock to wake. If the mutex is unowned,
     * it adds to them under the guard. */
    struct rq_list signalled;
};

static inline struct rq_mutex_state *rq_mutex_state(rq_mutex *mutex)
{
    return (struct rq_mutex_state *)mutex;
}

int rq_mutex_contend(struct rq_mutex_state *mutex, uint64_t holder, uint64_t deadline);
void rq_mutex_release_slowly(struct rq_mutex_state *mutex);

/* Make the caller the holder of an unowned mutex that another may have locked.
 * Return: false if it is not locked in that way. */
bool rq_mutex_adopt(struct rq_mutex_state *mutex, uint64_t holder);

static inline bool rq_mutex_grab(struct rq_mutex_state *mutex, uint64_t holder)
{
    if (atomic_fetch_or(&mutex->line.state, RQ_LOCKED) & RQ_LOCKED)
        return false;
    rq_store_relaxed(&mutex->holder, holder);
    return true;
}

static inline int rq_mutex_acquire(struct rq_mutex_state *mutex, uint64_t holder, uint64_t deadline)
{
    return rq_likely(rq_mutex_grab(mutex, holder)) ? 0 : rq_mutex_contend(mutex, holder, deadline);
}

/* Return: false if someone must be woken; then go on to rq_mutex_release_slowly(). */
static inline bool rq_mutex_release_quickly(struct rq_mutex_state *mutex)
{
    rq_store_relaxed(&mutex->holder, 0);
    return !mutex->signalled.first && rq_line_change(&mutex->line, &(unsigned){RQ_LOCKED}, 0);
}

#endif
