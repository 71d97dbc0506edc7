/* workers.c - the settings of one class's workers. */
#include "convert.h"

#include <ffrt/task_ext.h>
#include <limits.h>
#include <stdatomic.h>

enum {
    MOST_WORKERS = 128,
    LEAST_SHARES = 2,
    MOST_SHARES = 262144,
    USUAL_SHARES = 1024,
    USUAL_WEIGHT = 100,
};

static bool is_within(int64_t value, int64_t least, int64_t most)
{
    return value >= least && value <= most;
}

static int64_t clamp(uint64_t value, int64_t least, int64_t most)
{
    if (value > (uint64_t)most)
        return most;
    return (int64_t)value < least ? least : (int64_t)value;
}

static bool is_class(ffrt_qos_t qos)
{
    return is_within(qos, ffrt_qos_background, ffrt_qos_max);
}

ffrt_error_t ffrt_set_worker_stack_size(ffrt_qos_t qos, size_t stack_size)
{
    if (!is_class(qos) || stack_size < (size_t)PTHREAD_STACK_MIN)
        return ffrt_error_inval;
    size_t size = (size_t)clamp(stack_size, RQ_THREAD_STACK_MIN, RQ_STACK_MAX);
    return rq_class_set_thread_stack_size(rq_ffrt_native_class(qos), size) ? ffrt_error
                                                                           : ffrt_success;
}

int ffrt_set_cpu_worker_max_num(ffrt_qos_t qos, uint32_t count)
{
    static atomic_bool was_set[ffrt_qos_max + 1]; /* only picks a winner, so it has no partner */
    if (!is_class(qos) || !is_within(count, 1, MOST_WORKERS) ||
        atomic_exchange(&was_set[qos], true))
        return ffrt_error;
    return rq_class_set_max_threads(rq_ffrt_native_class(qos), (int)count) ? ffrt_error
                                                                           : ffrt_success;
}

static bool is_in_range(const ffrt_os_sched_attr *attr)
{
    return is_within(attr->shares, LEAST_SHARES, MOST_SHARES) &&
           is_within(attr->latency_nice, -20, 19) && is_within(attr->uclamp_min, 0, 100) &&
           is_within(attr->uclamp_max, 0, 100) && is_within(attr->vip_prio, 0, 10);
}

int ffrt_set_cgroup_attr(ffrt_qos_t qos, ffrt_os_sched_attr *attr)
{
    if (!attr || qos != ffrt_qos_user_interactive || !is_in_range(attr))
        return ffrt_error;
    uint64_t weight = ((uint64_t)attr->shares * USUAL_WEIGHT + USUAL_SHARES / 2) / USUAL_SHARES;
    if (rq_class_set_weight(rq_ffrt_native_class(qos), (int)clamp(weight, 1, RQ_WEIGHT_MAX)))
        rq_log("ffrt_set_cgroup_attr has no effect: %s", rq_last_error());
    return ffrt_success;
}
