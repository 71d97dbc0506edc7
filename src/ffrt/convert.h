/* convert.h - turns FFRT's classes, priorities, timers and names into ringq's. */
#ifndef RQ_FFRT_CONVERT_H
#define RQ_FFRT_CONVERT_H

#include "attr.h"

#include <ffrt/type_def.h>
#include <ringq/ringq.h>

_Static_assert(RQ_QOS_USER_INTERACTIVE - RQ_QOS_BACKGROUND == ffrt_qos_max, "the same classes");

/* "Inherit" becomes RQ_QOS_UNSET. */
static inline rq_qos rq_ffrt_native_class(ffrt_qos_t qos)
{
    return qos == ffrt_qos_inherit ? RQ_QOS_UNSET : (rq_qos)(RQ_QOS_BACKGROUND + qos);
}

/* Both "inherit" and "default" leave a task in its queue's class, and a queue in the default. */
static inline rq_qos rq_ffrt_native_qos(ffrt_qos_t qos)
{
    return qos == ffrt_qos_default ? RQ_QOS_UNSET : rq_ffrt_native_class(qos);
}

static inline ffrt_qos_t rq_ffrt_face_qos(rq_qos qos)
{
    return qos == RQ_QOS_UNSET ? ffrt_qos_default : (ffrt_qos_t)qos - RQ_QOS_BACKGROUND;
}

static inline rq_priority rq_ffrt_native_priority(ffrt_queue_priority_t priority)
{
    switch (priority) {
    case ffrt_queue_priority_immediate:
        return RQ_PRIORITY_IMMEDIATE;
    case ffrt_queue_priority_high:
        return RQ_PRIORITY_HIGH;
    case ffrt_queue_priority_idle:
        return RQ_PRIORITY_IDLE;
    default:
        return RQ_PRIORITY_NORMAL;
    }
}

static inline rq_timer_opts rq_ffrt_native_timer(uint64_t timeout_ms, bool repeat)
{
    uint64_t most_ms = RQ_FFRT_100_YEARS_US / 1000;
    uint64_t time_ns = RQ_MS(timeout_ms < most_ms ? timeout_ms : most_ms);
    rq_timer_opts opts = {.delay_ns = time_ns, .from_return = true};
    if (repeat)
        opts.period_ns = time_ns ? time_ns : 1;
    return opts;
}

extern const rq_task_opts rq_ffrt_no_task_opts;

struct rq_ffrt_name {
    char text[RQ_NAME_MAX + 1];
};

/* FFRT's names have no limit. One that is too long for ringq becomes its start and a hash of the
 * whole, so that two with the same start stay apart. Return: @name, or text in @room. */
const char *rq_ffrt_native_name(const char *name, struct rq_ffrt_name *room);

/* Return: NULL if the task has no name. */
static inline const char *rq_ffrt_native_task_name(const struct rq_ffrt_task_attr *fields,
                                                   struct rq_ffrt_name *room)
{
    if (fields->long_name)
        return rq_ffrt_native_name(fields->long_name, room);
    return fields->short_name[0] ? fields->short_name : NULL;
}

#endif
