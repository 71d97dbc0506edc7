/* FFRT's extensions to tasks. */
#ifndef RINGQ_FFRT_TASK_EXT_H
#define RINGQ_FFRT_TASK_EXT_H

#include <ffrt/task.h>
#include <ffrt/type_def_ext.h>

/**
 * Have a general task's `destroy` run without its `exec`, once its delay and dependences are met.
 * Return: 0; -1 if it has started, has been skipped or is a queue's; EINVAL for NULL.
 */
FFRT_C_API int ffrt_skip(ffrt_task_handle_t handle);

/**
 * Cap a class's threads at @p count, from 1 to 128. No more compute at once than there are CPUs.
 * Return: 0; -1 for a value out of range, or if the class's cap has been set before.
 */
FFRT_C_API int ffrt_set_cpu_worker_max_num(ffrt_qos_t qos, uint32_t count);

/**
 * Set the cgroup weight of ffrt_qos_user_interactive: 1024 shares are a weight of 100. Where ringq
 * uses no cgroups, this only logs why. It starts the runtime if need be.
 * Return: 0; -1 for NULL, another class, or a field out of range.
 */
FFRT_C_API int ffrt_set_cgroup_attr(ffrt_qos_t qos, ffrt_os_sched_attr *attr);

/** The id of the calling task's queue, rising from 1 in order of creation; -1 elsewhere, and in a
 * loop's task. */
FFRT_C_API int64_t ffrt_this_queue_get_id(void);

#endif
