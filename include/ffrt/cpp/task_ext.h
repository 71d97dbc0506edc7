/* FFRT's extensions to tasks, in C++. <ffrt/task_ext.h> has the rules of each call. */
#ifndef RINGQ_FFRT_CPP_TASK_EXT_H
#define RINGQ_FFRT_CPP_TASK_EXT_H

#include <ffrt/cpp/task.h>
#include <ffrt/task_ext.h>

namespace ffrt
{

inline int skip(task_handle &handle)
{
    return ffrt_skip(handle);
}

inline int set_cpu_worker_max_num(qos level, uint32_t count)
{
    return ffrt_set_cpu_worker_max_num(level, count);
}

inline int set_cgroup_attr(qos level, ffrt_os_sched_attr *attr)
{
    return ffrt_set_cgroup_attr(level, attr);
}

/** Wait until @p fd is readable or hung up. A bad descriptor or a regular file returns at once. */
void sync_io(int fd);

/** As in FFRT, these do nothing. */
void set_trace_tag(const char *tag);
void clear_trace_tag();

inline int64_t get_queue_id()
{
    return ffrt_this_queue_get_id();
}

} // namespace ffrt

#endif
