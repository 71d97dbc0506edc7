/* FFRT's threads, which are general tasks of the default class. */
#ifndef RINGQ_FFRT_THREAD_H
#define RINGQ_FFRT_THREAD_H

#include <ffrt/type_def_ext.h>

/** Return: 0; EINVAL for a NULL thread or function; -1 for any attribute; ENOMEM. */
FFRT_C_API int ffrt_thread_create(ffrt_thread_t *thread, const ffrt_thread_attr_t *attr,
                                  void *(*func)(void *), void *arg);

/**
 * Store what the thread's function returned, and free the thread.
 * Blocking: until it has ended.
 * Return: 0; or EINVAL if either argument is NULL, and the thread stays joinable.
 */
FFRT_C_API int ffrt_thread_join(ffrt_thread_t thread, void **result);

/** Have the thread freed when it ends. Return: 0, or EINVAL for NULL. */
FFRT_C_API int ffrt_thread_detach(ffrt_thread_t thread);

#endif
