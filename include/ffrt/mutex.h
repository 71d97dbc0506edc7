/* FFRT's mutexes, for tasks and ordinary threads. A wait suspends a task and frees its thread.
 * Every call returns 0, EINVAL if a required pointer is NULL, or what its own comment says. */
#ifndef RINGQ_FFRT_MUTEX_H
#define RINGQ_FFRT_MUTEX_H

#include <ffrt/type_def.h>

/** The type is an ffrt_mutex_type, by default normal. Setting anything else gives EINVAL. */
FFRT_C_API int ffrt_mutexattr_init(ffrt_mutexattr_t *attr);
FFRT_C_API int ffrt_mutexattr_settype(ffrt_mutexattr_t *attr, int type);
FFRT_C_API int ffrt_mutexattr_gettype(ffrt_mutexattr_t *attr, int *type);
FFRT_C_API int ffrt_mutexattr_destroy(ffrt_mutexattr_t *attr);

/** @p attr may be NULL. Return: EINVAL if it holds an unknown type. */
FFRT_C_API int ffrt_mutex_init(ffrt_mutex_t *mutex, const ffrt_mutexattr_t *attr);
FFRT_C_API int ffrt_mutex_destroy(ffrt_mutex_t *mutex);

/** Blocking: until the caller has the mutex. */
FFRT_C_API int ffrt_mutex_lock(ffrt_mutex_t *mutex);

/** Return: EBUSY instead of waiting. */
FFRT_C_API int ffrt_mutex_trylock(ffrt_mutex_t *mutex);

/**
 * Anyone may unlock a normal mutex. A recursive one belongs to the task that locked it, or outside
 * a task to the thread. Unlocking a free mutex, or another's recursive one, does nothing.
 */
FFRT_C_API int ffrt_mutex_unlock(ffrt_mutex_t *mutex);

#endif
