/* task_attr.c - a task attribute's defaults, setters and getters. */
#include "attr.h"
#include "function.h"

#include <ffrt/task.h>
#include <ringq/ringq.h>
#include <string.h>

enum {
    LEAST_TIMEOUT_US = 100000,
    LAST_STORED_PRIORITY = ffrt_queue_priority_idle + 1,
};

/* Field by field, since clearing the whole name would double the cost. */
static void set_defaults(struct rq_ffrt_task_attr *fields)
{
    fields->delay_us = 0;
    fields->timeout_us = 0;
    fields->stack_size = RQ_FFRT_STACK_SIZE;
    fields->timeout_callback = NULL;
    fields->long_name = NULL;
    fields->qos = ffrt_qos_default;
    fields->priority = ffrt_queue_priority_low;
    fields->short_name[0] = '\0';
}

int ffrt_task_attr_init(ffrt_task_attr_t *attr)
{
    if (!attr)
        return ffrt_error;
    set_defaults(rq_ffrt_task_attr(attr));
    return ffrt_success;
}

void ffrt_task_attr_destroy(ffrt_task_attr_t *attr)
{
    struct rq_ffrt_task_attr *fields = rq_ffrt_task_attr(attr);
    if (!fields || (!fields->long_name && !fields->timeout_callback))
        return;
    rq_free(fields->long_name);
    rq_ffrt_callback_release(fields->timeout_callback);
    set_defaults(fields); /* so that destroying it again is harmless */
}

void ffrt_task_attr_set_name(ffrt_task_attr_t *attr, const char *name)
{
    struct rq_ffrt_task_attr *fields = rq_ffrt_task_attr(attr);
    if (!fields || !name)
        return;
    size_t size = strlen(name) + 1;
    bool is_long = size > sizeof fields->short_name;
    char *copy = is_long ? rq_alloc(size) : fields->short_name;
    if (!copy) {
        rq_log("ffrt_task_attr_set_name: no memory for a name of %zu bytes", size - 1);
        return;
    }
    memmove(copy, name, size); /* it may be a part of the earlier name */
    if (fields->long_name)
        rq_free(fields->long_name);
    fields->long_name = is_long ? copy : NULL;
}

const char *ffrt_task_attr_get_name(const ffrt_task_attr_t *attr)
{
    return attr ? rq_ffrt_task_name(rq_ffrt_task_attr(attr)) : NULL;
}

void ffrt_task_attr_set_qos(ffrt_task_attr_t *attr, ffrt_qos_t qos)
{
    if (attr)
        rq_ffrt_task_attr(attr)->qos = rq_ffrt_qos_in_range(qos);
}

ffrt_qos_t ffrt_task_attr_get_qos(const ffrt_task_attr_t *attr)
{
    return attr ? rq_ffrt_task_attr(attr)->qos : ffrt_qos_default;
}

void ffrt_task_attr_set_delay(ffrt_task_attr_t *attr, uint64_t delay_us)
{
    if (attr)
        rq_ffrt_task_attr(attr)->delay_us = rq_ffrt_time_in_range(delay_us, 0);
}

uint64_t ffrt_task_attr_get_delay(const ffrt_task_attr_t *attr)
{
    return attr ? rq_ffrt_task_attr(attr)->delay_us : 0;
}

void ffrt_task_attr_set_queue_priority(ffrt_task_attr_t *attr, ffrt_queue_priority_t priority)
{
    if (attr && (unsigned)priority <= LAST_STORED_PRIORITY)
        rq_ffrt_task_attr(attr)->priority = priority;
}

ffrt_queue_priority_t ffrt_task_attr_get_queue_priority(const ffrt_task_attr_t *attr)
{
    return attr ? rq_ffrt_task_attr(attr)->priority : ffrt_queue_priority_immediate;
}

void ffrt_task_attr_set_stack_size(ffrt_task_attr_t *attr, uint64_t stack_size)
{
    if (attr)
        rq_ffrt_task_attr(attr)->stack_size = stack_size;
}

uint64_t ffrt_task_attr_get_stack_size(const ffrt_task_attr_t *attr)
{
    return attr ? rq_ffrt_task_attr(attr)->stack_size : 0;
}

void ffrt_task_attr_set_timeout(ffrt_task_attr_t *attr, uint64_t timeout_us)
{
    if (attr)
        rq_ffrt_task_attr(attr)->timeout_us = rq_ffrt_time_in_range(timeout_us, LEAST_TIMEOUT_US);
}

uint64_t ffrt_task_attr_get_timeout(const ffrt_task_attr_t *attr)
{
    return attr ? rq_ffrt_task_attr(attr)->timeout_us : 0;
}

void ffrt_task_attr_set_timeout_callback(ffrt_task_attr_t *attr, ffrt_function_header_t *callback)
{
    struct rq_ffrt_task_attr *fields = rq_ffrt_task_attr(attr);
    if (fields)
        fields->timeout_callback = rq_ffrt_callback_replace(fields->timeout_callback, callback);
}

ffrt_function_header_t *ffrt_task_attr_get_timeout_callback(const ffrt_task_attr_t *attr)
{
    return attr ? rq_ffrt_task_attr(attr)->timeout_callback : NULL;
}
