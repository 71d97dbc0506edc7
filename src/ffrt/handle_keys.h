/* handle_keys.h - lets the address of a general task's handle stand for that task.
 *
 * FFRT treats a handle as a key that its task writes. C++ tags a bare ffrt_task_handle_t as data,
 * so any key may be a handle, even one that the program has released. This module knows which are.
 */
#ifndef RQ_FFRT_HANDLE_KEYS_H
#define RQ_FFRT_HANDLE_KEYS_H

#include <ffrt/type_def.h>
#include <ringq/ringq.h>

/* Return: a new reference to the unfinished general task whose handle is @key, or NULL. */
rq_task *rq_ffrt_task_of_key(const void *key);

/* As rq_spawn_with(), for a task that has a handle or names one in @in with the task tag. */
int rq_ffrt_spawn_with_handles(rq_fn fn, void *arg, rq_spawn_opts *opts, const ffrt_deps_t *in,
                               rq_task **handle);

#endif
