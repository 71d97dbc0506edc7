/* FFRT's extensions to tasks. */
#ifndef RINGQ_FFRT_TASK_EXT_H
#define RINGQ_FFRT_TASK_EXT_H

#include <ffrt/task.h>

/** The id of the calling task's queue, rising from 1 in order of creation; -1 elsewhere. */
FFRT_C_API int64_t ffrt_this_queue_get_id(void);

#endif
