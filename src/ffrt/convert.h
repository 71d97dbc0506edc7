/* convert.h - turns FFRT's classes, priorities and names into ringq's. */
#ifndef RQ_FFRT_CONVERT_H
#define RQ_FFRT_CONVERT_H

#include <ffrt/type_def.h>
#include <ringq/ringq.h>

_Static_assert(RQ_QOS_USER_INTERACTIVE - RQ_QOS_BACKGROUND == ffrt_qos_max, "the same classes");

/* Both "inherit" and "default" leave a task in its queue's class, and a queue in the default. */
static inline rq_qos rq_ffrt_native_qos(ffrt_qos_t qos)
{
    if (qos == ffrt_qos_inherit || qos == ffrt_qos_default)
        return RQ_QOS_UNSET;
    return (rq_qos)(RQ_QOS_BACKGROUND + qos);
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

struct rq_ffrt_name {
    char text[RQ_NAME_MAX + 1];
};

/* FFRT's names have no limit. One that is too long for ringq becomes its start and a hash of the
 * whole, so that two with the same start stay apart. Return: @name, or text in @room. */
const char *rq_ffrt_native_name(const char *name, struct rq_ffrt_name *room);

#endif
