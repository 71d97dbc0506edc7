/* The slow halves of a mutex, which FFRT's headers call only when built for OpenHarmony. */
#ifndef RINGQ_FFRT_MUTEX_EXT_H
#define RINGQ_FFRT_MUTEX_EXT_H

#include <ffrt/mutex.h>

/** ffrt_mutex_lock(). Blocking: as that. */
FFRT_C_API int ffrt_mutex_lock_wait(ffrt_mutex_t *mutex);

/** It does not unlock, and ffrt_mutex_unlock() wakes a waiter itself. Return: 0; EINVAL for NULL.
 */
FFRT_C_API int ffrt_mutex_unlock_wake(ffrt_mutex_t *mutex);

#endif
