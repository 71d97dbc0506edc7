/* FFRT's condition variables, for tasks and ordinary threads.
 * Every call returns 0, EINVAL if a required pointer is NULL, or what its own comment says. */
#ifndef RINGQ_FFRT_CONDITION_VARIABLE_H
#define RINGQ_FFRT_CONDITION_VARIABLE_H

#include <ffrt/type_def.h>

/** @p attr is ignored. */
FFRT_C_API int ffrt_cond_init(ffrt_cond_t *cond, const ffrt_condattr_t *attr);

/** Afterwards it may be freed, even if waiters that were signalled are yet to return. */
FFRT_C_API int ffrt_cond_destroy(ffrt_cond_t *cond);

/** End the oldest wait, or all. */
FFRT_C_API int ffrt_cond_signal(ffrt_cond_t *cond);
FFRT_C_API int ffrt_cond_broadcast(ffrt_cond_t *cond);

/**
 * Unlock @p mutex, wait, and lock it again. A wait may end without a signal. All who wait on
 * @p cond at one time must use the same mutex.
 * Blocking: until a signal, or @p time_point on CLOCK_MONOTONIC; then until it has the mutex.
 * Return: ETIMEDOUT; or EINVAL, without waiting, if the mutex is recursive or not locked.
 */
FFRT_C_API int ffrt_cond_wait(ffrt_cond_t *cond, ffrt_mutex_t *mutex);
FFRT_C_API int ffrt_cond_timedwait(ffrt_cond_t *cond, ffrt_mutex_t *mutex,
                                   const struct timespec *time_point);

#endif
