/* queue_attr.c - a queue attribute's defaults, setters and getters. */
#include "attr.h"
#include "function.h"

#include <ffrt/queue.h>

enum {
    LEAST_TIMEOUT_US = 1000
};

int ffrt_queue_attr_init(ffrt_queue_attr_t *attr)
{
    if (!attr)
        return ffrt_error;
    *rq_ffrt_queue_attr(attr) = RQ_FFRT_QUEUE_DEFAULTS;
    return ffrt_success;
}

void ffrt_queue_attr_destroy(ffrt_queue_attr_t *attr)
{
    if (!attr)
        return;
    rq_ffrt_callback_release(rq_ffrt_queue_attr(attr)->callback);
    rq_ffrt_queue_attr(attr)->callback = NULL; /* so that destroying it again is harmless */
}

void ffrt_queue_attr_set_qos(ffrt_queue_attr_t *attr, ffrt_qos_t qos)
{
    if (attr)
        rq_ffrt_queue_attr(attr)->qos = rq_ffrt_qos_in_range(qos);
}

ffrt_qos_t ffrt_queue_attr_get_qos(const ffrt_queue_attr_t *attr)
{
    return attr ? rq_ffrt_queue_attr(attr)->qos : ffrt_qos_default;
}

void ffrt_queue_attr_set_timeout(ffrt_queue_attr_t *attr, uint64_t timeout_us)
{
    if (attr)
        rq_ffrt_queue_attr(attr)->timeout_us = rq_ffrt_time_in_range(timeout_us, LEAST_TIMEOUT_US);
}

uint64_t ffrt_queue_attr_get_timeout(const ffrt_queue_attr_t *attr)
{
    return attr ? rq_ffrt_queue_attr(attr)->timeout_us : 0;
}

void ffrt_queue_attr_set_callback(ffrt_queue_attr_t *attr, ffrt_function_header_t *callback)
{
    struct rq_ffrt_queue_attr *fields = rq_ffrt_queue_attr(attr);
    if (fields)
        fields->callback = rq_ffrt_callback_replace(fields->callback, callback);
}

ffrt_function_header_t *ffrt_queue_attr_get_callback(const ffrt_queue_attr_t *attr)
{
    return attr ? rq_ffrt_queue_attr(attr)->callback : NULL;
}

void ffrt_queue_attr_set_max_concurrency(ffrt_queue_attr_t *attr, int max_concurrency)
{
    if (attr && max_concurrency > 0)
        rq_ffrt_queue_attr(attr)->max_concurrency = max_concurrency;
}

int ffrt_queue_attr_get_max_concurrency(const ffrt_queue_attr_t *attr)
{
    return attr ? rq_ffrt_queue_attr(attr)->max_concurrency : 0;
}

void ffrt_queue_attr_set_thread_mode(ffrt_queue_attr_t *attr, bool thread_mode)
{
    if (attr)
        rq_ffrt_queue_attr(attr)->thread_mode = thread_mode;
}

bool ffrt_queue_attr_get_thread_mode(const ffrt_queue_attr_t *attr)
{
    return attr ? rq_ffrt_queue_attr(attr)->thread_mode : false;
}
