/* The one call of FFRT's header of this name that is not for OpenHarmony's own parts. */
#ifndef RINGQ_FFRT_EXECUTOR_TASK_H
#define RINGQ_FFRT_EXECUTOR_TASK_H

#include <ffrt/timer.h>
#include <ffrt/type_def.h>

#include <sys/epoll.h>

/**
 * The calling task's handle, with no reference added; NULL outside a task. A task that was
 * submitted without one gets a stand-in, which is only for comparing and for
 * ffrt_task_handle_get_id(). Other calls take a stand-in for NULL.
 */
FFRT_C_API void *ffrt_get_cur_task(void);

#endif
