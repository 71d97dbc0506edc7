/* submit.c - every form of submit. A task with nothing special about it is a bare rq_post(). */
#include "attr.h"
#include "convert.h"
#include "function.h"
#include "recording.h"
#include "start_timeout.h"

#include <ffrt/queue.h>
#include <string.h>

enum place {
    AT_TAIL,
    AT_HEAD,
};

/* Only a queue can make a handle, and destroying one cancels its delayed tasks. */
static rq_task *cancelled_handle(void)
{
    rq_queue *queue;
    rq_task *handle = NULL;
    if (rq_queue_create(&queue, NULL) == 0) {
        rq_submit(queue, rq_ffrt_do_nothing, NULL, &(rq_task_opts){.delay_ns = RQ_FOREVER},
                  &handle);
        rq_queue_destroy(queue);
    }
    return handle;
}

/* FFRT's submits cannot fail, so a task that ringq refuses is treated as cancelled. */
__attribute__((cold, noinline)) static void refuse(rq_queue *queue, rq_fn fn, void *arg, int err,
                                                   rq_task **handle)
{
    rq_log("ffrt_queue_submit cancelled a task of queue \"%s\": %s", rq_queue_name(queue),
           !queue              ? "the queue is NULL"
           : err == -ESHUTDOWN ? "the queue is closed"
                               : strerrordesc_np(-err));
    rq_ffrt_task_drop(fn, arg);
    if (handle)
        *handle = queue ? cancelled_handle() : NULL;
}

static inline bool has_start_timeout(const struct rq_ffrt_task_attr *fields)
{
    return fields->timeout_us && fields->timeout_callback;
}

static inline bool is_plain(const struct rq_ffrt_task_attr *fields)
{
    return !fields ||
           (!fields->delay_us && !*rq_ffrt_task_name(fields) &&
            fields->priority == ffrt_queue_priority_low &&
            fields->stack_size <= RQ_FFRT_STACK_SIZE &&
            rq_ffrt_native_qos(fields->qos) == RQ_QOS_UNSET && !has_start_timeout(fields));
}

__attribute__((noinline)) static int submit_with_options(rq_queue *queue, rq_fn fn, void *arg,
                                                         const struct rq_ffrt_task_attr *fields,
                                                         enum place place, rq_task **handle)
{
    /* Copied, since gcc clears a struct this large with an instruction that takes 10 ns. */
    rq_task_opts opts = rq_ffrt_no_task_opts;
    opts.at_head = place == AT_HEAD;
    if (!fields)
        return rq_submit(queue, fn, arg, &opts, handle);

    struct rq_ffrt_name room;
    opts.name = rq_ffrt_native_task_name(fields, &room);
    opts.priority = rq_ffrt_native_priority(fields->priority);
    opts.qos = rq_ffrt_native_qos(fields->qos);
    opts.delay_ns = RQ_US(fields->delay_us);
    if (fields->stack_size > RQ_FFRT_STACK_SIZE)
        opts.stack_size = fields->stack_size < RQ_STACK_MAX ? fields->stack_size : RQ_STACK_MAX;
    if (queue && has_start_timeout(fields))
        return rq_ffrt_submit_timed(queue, fn, arg, opts, handle, fields->timeout_callback,
                                    RQ_US(fields->timeout_us));
    return rq_submit(queue, fn, arg, &opts, handle);
}

/* Inlined, so that each form keeps only the tests that it needs. */
__attribute__((always_inline)) static inline void submit(rq_queue *queue, rq_fn fn, void *arg,
                                                         const ffrt_task_attr_t *attr,
                                                         enum place place, rq_task **handle)
{
    const struct rq_ffrt_task_attr *fields = rq_ffrt_task_attr(attr);
    void *recorded = rq_ffrt_is_recording() ? rq_ffrt_recorded(fn, arg, attr) : NULL;
    if (recorded) {
        fn = rq_ffrt_function_run;
        arg = recorded;
    }
    int err;
    if (place == AT_HEAD || !is_plain(fields))
        err = submit_with_options(queue, fn, arg, fields, place, handle);
    else if (handle)
        err = rq_submit(queue, fn, arg, NULL, handle);
    else
        err = rq_post(queue, fn, arg);
    if (err)
        refuse(queue, fn, arg, err, handle);
}

void ffrt_queue_submit(ffrt_queue_t queue, ffrt_function_header_t *function,
                       const ffrt_task_attr_t *attr)
{
    if (function)
        submit(queue, rq_ffrt_function_run, function, attr, AT_TAIL, NULL);
}

ffrt_task_handle_t ffrt_queue_submit_h(ffrt_queue_t queue, ffrt_function_header_t *function,
                                       const ffrt_task_attr_t *attr)
{
    rq_task *handle = NULL;
    if (function)
        submit(queue, rq_ffrt_function_run, function, attr, AT_TAIL, &handle);
    return handle;
}

void ffrt_queue_submit_head(ffrt_queue_t queue, ffrt_function_header_t *function,
                            const ffrt_task_attr_t *attr)
{
    if (function)
        submit(queue, rq_ffrt_function_run, function, attr, AT_HEAD, NULL);
}

ffrt_task_handle_t ffrt_queue_submit_head_h(ffrt_queue_t queue, ffrt_function_header_t *function,
                                            const ffrt_task_attr_t *attr)
{
    rq_task *handle = NULL;
    if (function)
        submit(queue, rq_ffrt_function_run, function, attr, AT_HEAD, &handle);
    return handle;
}

void ffrt_queue_submit_f(ffrt_queue_t queue, ffrt_function_t func, void *arg,
                         const ffrt_task_attr_t *attr)
{
    submit(queue, func ? func : rq_ffrt_do_nothing, arg, attr, AT_TAIL, NULL);
}

ffrt_task_handle_t ffrt_queue_submit_h_f(ffrt_queue_t queue, ffrt_function_t func, void *arg,
                                         const ffrt_task_attr_t *attr)
{
    rq_task *handle = NULL;
    submit(queue, func ? func : rq_ffrt_do_nothing, arg, attr, AT_TAIL, &handle);
    return handle;
}

int ffrt_ringq_queue_submit_closure(ffrt_queue_t queue, ffrt_function_t func,
                                    const ffrt_ringq_closure_t *closure,
                                    const ffrt_task_attr_t *attr, ffrt_task_handle_t *handle)
{
    if (handle)
        *handle = NULL;
    if (!func || !closure)
        return ffrt_error_inval;
    struct rq_ffrt_closure *task = rq_alloc(sizeof *task);
    if (!task) {
        rq_log("ffrt_ringq_queue_submit_closure: out of memory");
        return ffrt_error_nomem;
    }
    task->func = func;
    task->copy = *closure;
    rq_task *made = NULL;
    submit(queue, rq_ffrt_closure_run, task, attr, AT_TAIL, handle ? &made : NULL);
    if (handle)
        *handle = made;
    return ffrt_success;
}
