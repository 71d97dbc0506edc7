/* attr.h - what FFRT's opaque attributes hold. Values are FFRT's, already in range. */
#ifndef RQ_FFRT_ATTR_H
#define RQ_FFRT_ATTR_H

#include <ffrt/type_def.h>

/* The caller's storage is an array of uint32_t, and aligned no better than that. */
#define RQ_FFRT_OVERLAY __attribute__((packed, aligned(4), may_alias))

#define RQ_FFRT_100_YEARS_US UINT64_C(3153600000000000)

/* The default, and that of every queue of fibers. */
#define RQ_FFRT_STACK_SIZE ((size_t)1 << 20)

struct RQ_FFRT_OVERLAY rq_ffrt_task_attr {
    uint64_t delay_us;
    uint64_t timeout_us;
    uint64_t stack_size;
    ffrt_function_header_t *timeout_callback;
    char *long_name; /* from rq_alloc(), if the name does not fit below */
    ffrt_qos_t qos;
    ffrt_queue_priority_t priority;
    char short_name[80];
};

struct RQ_FFRT_OVERLAY rq_ffrt_queue_attr {
    uint64_t timeout_us;
    ffrt_function_header_t *callback;
    ffrt_qos_t qos;
    int max_concurrency;
    bool thread_mode;
};

#define RQ_FFRT_QUEUE_DEFAULTS \
    ((struct rq_ffrt_queue_attr){.qos = ffrt_qos_default, .max_concurrency = 1})

_Static_assert(sizeof(struct rq_ffrt_task_attr) <= sizeof(ffrt_task_attr_t), "it must fit");
_Static_assert(sizeof(struct rq_ffrt_queue_attr) <= sizeof(ffrt_queue_attr_t), "it must fit");

static inline struct rq_ffrt_task_attr *rq_ffrt_task_attr(const ffrt_task_attr_t *attr)
{
    return (struct rq_ffrt_task_attr *)attr;
}

static inline struct rq_ffrt_queue_attr *rq_ffrt_queue_attr(const ffrt_queue_attr_t *attr)
{
    return (struct rq_ffrt_queue_attr *)attr;
}

static inline const char *rq_ffrt_task_name(const struct rq_ffrt_task_attr *attr)
{
    return attr->long_name ? attr->long_name : attr->short_name;
}

static inline ffrt_qos_t rq_ffrt_qos_in_range(ffrt_qos_t qos)
{
    if (qos > ffrt_qos_max)
        return ffrt_qos_default;
    return qos < ffrt_qos_inherit ? ffrt_qos_inherit : qos;
}

static inline uint64_t rq_ffrt_time_in_range(uint64_t time_us, uint64_t least_us)
{
    if (time_us > RQ_FFRT_100_YEARS_US)
        return RQ_FFRT_100_YEARS_US;
    return time_us < least_us ? least_us : time_us;
}

#endif
