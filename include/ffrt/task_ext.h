/* FFRT's extensions to tasks. */
#ifndef RINGQ_FFRT_TASK_EXT_H
#define RINGQ_FFRT_TASK_EXT_H

#include <ffrt/task.h>

/**
 * Have a general task's `destroy` run without its `exec`, once its delay and dependences are met.
 * Return: 0; -1 if it has started, has been skipped or is a queue's; EINVAL for NULL.
 */
FFRT_C_API int ffrt_skip(ffrt_task_handle_t handle);

/** The id of the calling task's queue, rising from 1 in order of creation; -1 elsewhere. */
FFRT_C_API int64_t ffrt_this_queue_get_id(void);

#endif
