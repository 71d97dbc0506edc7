/* queue.c - creates and destroys queues, and acts on all of a queue's tasks. */
#include "attr.h"
#include "convert.h"
#include "exit.h"
#include "function.h"
#include "queue_state.h"
#include "retry.h"

#include <ffrt/queue_ext.h>
#include <string.h>

static void report_overrun(const rq_overrun *overrun, void *context)
{
    (void)overrun;
    struct rq_ffrt_queue *state = context;
    rq_ffrt_queue_call_back(state, rq_ffrt_callback_retain(state->overrun_callback));
}

static int native_concurrency(ffrt_queue_type_t type, int max_concurrency)
{
    if (type == ffrt_queue_serial)
        return 0;
    return max_concurrency < RQ_CONCURRENCY_MAX ? max_concurrency : RQ_CONCURRENCY_MAX;
}

ffrt_queue_t ffrt_queue_create(ffrt_queue_type_t type, const char *name,
                               const ffrt_queue_attr_t *attr)
{
    if (type != ffrt_queue_serial && type != ffrt_queue_concurrent) {
        rq_log("ffrt_queue_create: type %d is neither serial nor concurrent", (int)type);
        return NULL;
    }
    rq_ffrt_watch_exit();
    struct rq_ffrt_queue *state = rq_alloc(sizeof *state);
    if (!state) {
        rq_log("ffrt_queue_create: out of memory");
        return NULL;
    }

    struct rq_ffrt_queue_attr fields = attr ? *rq_ffrt_queue_attr(attr) : RQ_FFRT_QUEUE_DEFAULTS;
    struct rq_ffrt_name room;
    rq_queue_opts opts = {
        .name = rq_ffrt_native_name(name, &room),
        .concurrency = native_concurrency(type, fields.max_concurrency),
        .qos = rq_ffrt_native_qos(fields.qos),
        .on_drop_with_fn = rq_ffrt_task_drop,
        .context = state,
        .on_destroyed = rq_ffrt_queue_end,
        .eager = true,
        .fibers = !fields.thread_mode,
        .stack_size = fields.thread_mode ? 0 : RQ_FFRT_STACK_SIZE,
    };
    *state = (struct rq_ffrt_queue){.concurrency = opts.concurrency ? opts.concurrency : 1,
                                    .concurrent = opts.concurrency > 0};
    if (fields.timeout_us && fields.callback) {
        state->overrun_callback = rq_ffrt_callback_retain(fields.callback);
        opts.watchdog_ns = RQ_US(fields.timeout_us);
        opts.on_overrun = report_overrun;
    }

    rq_queue *queue;
    if (rq_queue_create(&queue, &opts)) {
        rq_log("ffrt_queue_create: %s", rq_last_error());
        rq_ffrt_queue_end(state);
    }
    return queue;
}

static void close_and_cancel(rq_queue *queue)
{
    rq_queue_close(queue);
    rq_queue_cancel_all(queue);
}

static void destroy_now(void *queue)
{
    /* In a task, the destroy's own wait may fail for lack of threads, and cannot be repeated. */
    if (rq_current_task_id() && !rq_queue_is_driven(queue))
        (void)RQ_FFRT_RETRY(rq_queue_drain(queue, RQ_FOREVER));
    if (rq_queue_destroy(queue))
        rq_log("ffrt_queue_destroy did not wait: %s", rq_last_error());
}

void ffrt_queue_destroy(ffrt_queue_t queue)
{
    if (!queue)
        return;
    close_and_cancel(queue);
    /* A timeout callback must not wait for the task that it is about, nor for itself. */
    rq_queue *own = rq_current_queue();
    bool is_timeout = own && strcmp(rq_queue_name(own), RQ_FFRT_TIMEOUTS) == 0 &&
                      rq_queue_context(own) == &rq_ffrt_callback_queue_mark;
    rq_spawn_opts apart = {.watchdog_ns = RQ_FOREVER, .scope = rq_scope_never()};
    if (!is_timeout || RQ_FFRT_RETRY(rq_spawn_with(destroy_now, queue, &apart, NULL)))
        destroy_now(queue);
}

void ffrt_queue_cancel_and_wait(ffrt_queue_t queue)
{
    if (!queue)
        return;
    close_and_cancel(queue);
    if (RQ_FFRT_RETRY(rq_queue_drain(queue, RQ_FOREVER)))
        rq_log("ffrt_queue_cancel_and_wait did not wait: %s", rq_last_error());
}

int ffrt_concurrent_queue_wait_all(ffrt_queue_t queue)
{
    const struct rq_ffrt_queue *state = rq_queue_context(queue);
    if (!state || !state->concurrent || rq_queue_is_driven(queue))
        return ffrt_error;
    int err = RQ_FFRT_RETRY(rq_queue_barrier(queue, RQ_FOREVER));
    if (err == -EBUSY)
        return 1;
    if (err)
        rq_log("ffrt_concurrent_queue_wait_all did not wait: %s", rq_last_error());
    return err ? ffrt_error : ffrt_success;
}

void ffrt_queue_cancel_all(ffrt_queue_t queue)
{
    if (queue)
        rq_queue_cancel_all(queue);
}

uint64_t ffrt_queue_get_task_cnt(ffrt_queue_t queue)
{
    int64_t count = queue ? rq_queue_count(queue) : 0;
    return count > 0 ? (uint64_t)count : 0;
}

bool ffrt_queue_is_idle(ffrt_queue_t queue)
{
    return queue && rq_queue_count(queue) == 0;
}

ffrt_queue_t ffrt_get_main_queue(void)
{
    return NULL;
}

ffrt_queue_t ffrt_get_current_queue(void)
{
    return NULL;
}
