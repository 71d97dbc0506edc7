/* Locks and other things to wait on, for fibers, thread tasks and ordinary threads together.
 *
 * A zero-filled object is ready for use, and only a condition has a call to end it. None may be
 * moved while in use. Whoever acquires one, or whose wait on it ends, may free it even though the
 * call that released it has not returned yet. No waiter starves.
 *
 * Blocking: a fiber is suspended, and any other caller sleeps, until it succeeds or
 *           @p deadline_ns. A past deadline only polls. The `try` forms do not block.
 * Return:   0, -EINVAL for NULL, and what each call lists. A call that blocks also gives
 *           -ETIMEDOUT; a `try` form gives -EBUSY instead. None fails for want of memory, a thread,
 *           a stack or a descriptor.
 *
 * A lock is held by the calling task, or outside a task by the calling thread. A task that holds a
 * mutex or a write lock runs at the priority of its highest waiter. To that end a fiber may change
 * threads in any call that locks or unlocks, except the `try` forms. */
#ifndef RINGQ_SYNC_H
#define RINGQ_SYNC_H

#include <ringq/clock.h>
#include <ringq/types.h>

typedef struct rq_mutex {
    uint64_t opaque[5];
} rq_mutex;

/** Lock a mutex. Return: -EDEADLK if the caller holds it. */
RQ_API int rq_mutex_lock_until(rq_mutex *mutex, uint64_t deadline_ns);
RQ_API int rq_mutex_try_lock(rq_mutex *mutex);

/** As rq_mutex_lock_until(), with no deadline. */
static inline int rq_mutex_lock(rq_mutex *mutex)
{
    return rq_mutex_lock_until(mutex, RQ_FOREVER);
}

/** Unlock a mutex. Return: -EPERM if the caller does not hold it. */
RQ_API int rq_mutex_unlock(rq_mutex *mutex);

/**
 * Lock so that anyone may unlock, with rq_mutex_unlock_unowned(). A second lock by the same caller
 * therefore waits.
 */
RQ_API int rq_mutex_lock_unowned_until(rq_mutex *mutex, uint64_t deadline_ns);

/** Unlock for anyone. Return: -EPERM unless rq_mutex_lock_unowned_until() has locked it. */
RQ_API int rq_mutex_unlock_unowned(rq_mutex *mutex);

/** A mutex that its holder may lock again, and must unlock as many times. */
typedef struct rq_recursive_mutex {
    uint64_t opaque[6];
} rq_recursive_mutex;

/** Lock a recursive mutex, perhaps again. */
RQ_API int rq_recursive_mutex_lock_until(rq_recursive_mutex *mutex, uint64_t deadline_ns);
RQ_API int rq_recursive_mutex_try_lock(rq_recursive_mutex *mutex);

/** As rq_recursive_mutex_lock_until(), with no deadline. */
static inline int rq_recursive_mutex_lock(rq_recursive_mutex *mutex)
{
    return rq_recursive_mutex_lock_until(mutex, RQ_FOREVER);
}

/** Undo one lock of a recursive mutex. Return: -EPERM if the caller does not hold it. */
RQ_API int rq_recursive_mutex_unlock(rq_recursive_mutex *mutex);

/** A condition variable. */
typedef struct rq_cond {
    uint64_t opaque[3];
} rq_cond;

/**
 * Unlock @p mutex and wait for a signal, as one step. Whatever the result, @p mutex is held again
 * on return, even if that takes past the deadline. A wait that fails has used up no signal.
 * All who wait on @p cond at one time must use the same mutex.
 * Return: -EPERM, without waiting, if the caller does not hold @p mutex.
 */
RQ_API int rq_cond_wait_until(rq_cond *cond, rq_mutex *mutex, uint64_t deadline_ns);

/** As rq_cond_wait_until(), with no deadline. */
static inline int rq_cond_wait(rq_cond *cond, rq_mutex *mutex)
{
    return rq_cond_wait_until(cond, mutex, RQ_FOREVER);
}

/** End the oldest wait, or all. The caller need not hold the mutex. */
RQ_API int rq_cond_signal(rq_cond *cond);
RQ_API int rq_cond_broadcast(rq_cond *cond);

/**
 * Make it safe to free @p cond although waits that have been signalled are yet to return. It is
 * needed in no other case.
 * Return: -EBUSY if a waiter has not been signalled.
 */
RQ_API int rq_cond_destroy(rq_cond *cond);

/**
 * A lock for many readers or one writer. A waiting writer holds off new readers,
 * even one that already holds it for reading.
 */
typedef struct rq_rwlock {
    uint64_t opaque[6];
} rq_rwlock;

/** Lock for reading or for writing. Return: -EDEADLK if the caller holds it for writing. */
RQ_API int rq_rwlock_read_until(rq_rwlock *lock, uint64_t deadline_ns);
RQ_API int rq_rwlock_write_until(rq_rwlock *lock, uint64_t deadline_ns);
RQ_API int rq_rwlock_try_read(rq_rwlock *lock);
RQ_API int rq_rwlock_try_write(rq_rwlock *lock);

/** Lock for writing so that anyone may unlock. A second lock by the same caller therefore waits. */
RQ_API int rq_rwlock_write_unowned_until(rq_rwlock *lock, uint64_t deadline_ns);

/** As rq_rwlock_read_until(), with no deadline. */
static inline int rq_rwlock_read(rq_rwlock *lock)
{
    return rq_rwlock_read_until(lock, RQ_FOREVER);
}

/** As rq_rwlock_write_until(), with no deadline. */
static inline int rq_rwlock_write(rq_rwlock *lock)
{
    return rq_rwlock_write_until(lock, RQ_FOREVER);
}

/**
 * Give up a hold of either kind.
 * Return: -EPERM if nobody holds it, or another caller holds it for writing.
 */
RQ_API int rq_rwlock_unlock(rq_rwlock *lock);

/** The highest count of a semaphore or a wait group. */
#define RQ_COUNT_MAX INT32_MAX

/** A counting semaphore, which starts with no permits. Waiters get them in order of arrival. */
typedef struct rq_sem {
    uint64_t opaque[3];
} rq_sem;

/** Take one permit. */
RQ_API int rq_sem_acquire_until(rq_sem *sem, uint64_t deadline_ns);
RQ_API int rq_sem_try_acquire(rq_sem *sem);

/** As rq_sem_acquire_until(), with no deadline. */
static inline int rq_sem_acquire(rq_sem *sem)
{
    return rq_sem_acquire_until(sem, RQ_FOREVER);
}

/** Add @p permits. Return: -EOVERFLOW, with none added, if that would exceed RQ_COUNT_MAX. */
RQ_API int rq_sem_release(rq_sem *sem, unsigned permits);

/** A count of unfinished things. It may be used again once it has reached zero. */
typedef struct rq_wait_group {
    uint64_t opaque[3];
} rq_wait_group;

/** Add to the count. Return: -EOVERFLOW, with nothing added, if it would exceed RQ_COUNT_MAX. */
RQ_API int rq_wait_group_add(rq_wait_group *group, unsigned count);

/** Take one off the count. Return: -ERANGE if it is zero. */
RQ_API int rq_wait_group_done(rq_wait_group *group);

/** Wait for the count to reach zero. What was written before each `done` is then visible. */
RQ_API int rq_wait_group_wait_until(rq_wait_group *group, uint64_t deadline_ns);
RQ_API int rq_wait_group_try_wait(rq_wait_group *group);

/** As rq_wait_group_wait_until(), with no deadline. */
static inline int rq_wait_group_wait(rq_wait_group *group)
{
    return rq_wait_group_wait_until(group, RQ_FOREVER);
}

#endif
