/* FFRT's read-write locks, for tasks and ordinary threads. A waiting writer holds off new readers.
 * Every call returns 0, EINVAL if a required pointer is NULL, or what its own comment says. */
#ifndef RINGQ_FFRT_SHARED_MUTEX_H
#define RINGQ_FFRT_SHARED_MUTEX_H

#include <ffrt/type_def.h>

/** Return: EINVAL unless @p attr is NULL. */
FFRT_C_API int ffrt_rwlock_init(ffrt_rwlock_t *rwlock, const ffrt_rwlockattr_t *attr);
FFRT_C_API int ffrt_rwlock_destroy(ffrt_rwlock_t *rwlock);

/**
 * The lock has no owner: a writer that locks again waits until anyone unlocks.
 * Blocking: until the caller has the lock.
 */
FFRT_C_API int ffrt_rwlock_rdlock(ffrt_rwlock_t *rwlock);
FFRT_C_API int ffrt_rwlock_wrlock(ffrt_rwlock_t *rwlock);

/** Return: EBUSY instead of waiting. */
FFRT_C_API int ffrt_rwlock_tryrdlock(ffrt_rwlock_t *rwlock);
FFRT_C_API int ffrt_rwlock_trywrlock(ffrt_rwlock_t *rwlock);

/** Give up a hold of either kind. Unlocking a free lock does nothing. */
FFRT_C_API int ffrt_rwlock_unlock(ffrt_rwlock_t *rwlock);

#endif
