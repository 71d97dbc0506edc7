/* Task-local values: what thread-local storage is to a thread. They follow a fiber between threads.
 *
 * Each task starts with NULL under every key, and inherits nothing. So does each call of a timer,
 * step of a job and unit of a batch. A callback such as `on_drop` shares the values of the task
 * that caused it. Outside any task, the values are the calling thread's. */
#ifndef RINGQ_LOCAL_H
#define RINGQ_LOCAL_H

#include <ringq/types.h>

typedef struct rq_local rq_local;

/**
 * Make a key. Only memory limits their number. *@p key is NULL after a failure.
 *
 * Unless @p destructor is NULL, it is called with each value other than NULL that is left when a
 * task ends: as part of the task, so before anyone sees its outcome. A thread's values end when it
 * does, but not at exit(). The key that was first set last goes first, and reads as NULL by then. A
 * destructor may wait, and may set values, which are then destroyed too.
 * Return: 0 or -ENOMEM.
 */
RQ_API int rq_local_create(rq_local **key, rq_fn destructor);

/**
 * Set the caller's value. The one that it replaces does not go to the destructor.
 * Return: 0, or -ENOMEM, which only the caller's first value under @p key can give.
 */
RQ_API int rq_local_set(rq_local *key, void *value);

/** The caller's value; NULL if it has none, or for NULL. It searches the keys the caller has set.
 */
RQ_API void *rq_local_get(rq_local *key);

/**
 * Free @p key. Values that are still set under it go to the destructor when their tasks end. NULL
 * is ignored. Threads: no call may use @p key meanwhile or afterwards.
 */
RQ_API void rq_local_destroy(rq_local *key);

#endif
