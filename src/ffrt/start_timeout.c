/* start_timeout.c - submits a task whose callback runs if the task is late to start.
 *
 * The callback is a delayed task, the "timer", which the task cancels if it starts or is dropped
 * in time. Timers wait on a second queue that ends with the first, so none outlives its queue. */
#include "start_timeout.h"

#include "attr.h"
#include "function.h"
#include "queue_state.h"

#include <stdatomic.h>

struct timed_task {
    rq_fn fn;
    void *arg;
    rq_task *timer;
    uint64_t deadline_ns;
};

static int get_timer_queue(rq_queue *queue, rq_queue **timers)
{
    struct rq_ffrt_queue *state = rq_queue_context(queue);
    *timers = atomic_load(&state->timers); /* pairs with the exchange below */
    if (*timers)
        return 0;

    rq_queue_opts opts = {
        .name = "ffrt timeout callbacks",
        .concurrency = RQ_CONCURRENCY_MAX, /* a slow callback holds up no other */
        .fibers = true,
        .stack_size = RQ_FFRT_STACK_SIZE,
        .on_drop = rq_ffrt_callback_release,
        .context = &rq_ffrt_callback_queue_mark,
    };
    rq_queue *made;
    int err = rq_queue_create(&made, &opts);
    if (err)
        return err;
    if (atomic_compare_exchange_strong(&state->timers, timers, made))
        *timers = made;
    else
        rq_queue_destroy(made);
    return 0;
}

static void fire(void *callback)
{
    rq_ffrt_function_exec(callback);
    rq_ffrt_callback_release(callback);
}

/* The clock decides, so a task that was late is reported even if it beats its timer to a worker. */
static struct timed_task stop_timing(struct timed_task *timed)
{
    struct timed_task task = *timed;
    rq_free(timed);
    if (rq_now() < task.deadline_ns)
        rq_task_cancel(task.timer);
    rq_task_release(task.timer);
    return task;
}

static void start_timed(void *timed)
{
    struct timed_task task = stop_timing(timed);
    task.fn(task.arg);
}

static void drop_timed(void *timed)
{
    struct timed_task task = stop_timing(timed);
    rq_ffrt_task_drop(task.fn, task.arg);
}

int rq_ffrt_submit_timed(rq_queue *queue, rq_fn fn, void *arg, rq_task_opts opts, rq_task **handle,
                         ffrt_function_header_t *callback, uint64_t timeout_ns)
{
    rq_queue *timers;
    int err = get_timer_queue(queue, &timers);
    if (err)
        return err;
    struct timed_task *timed = rq_alloc(sizeof *timed);
    if (!timed)
        return -ENOMEM;

    /* The attribute's limits keep this sum far from overflowing. */
    rq_task_opts timer_opts = {.name = opts.name, .delay_ns = opts.delay_ns + timeout_ns};
    *timed = (struct timed_task){fn, arg, .deadline_ns = rq_after(timer_opts.delay_ns)};
    err = rq_submit(timers, fire, rq_ffrt_callback_retain(callback), &timer_opts, &timed->timer);
    if (err) {
        rq_ffrt_callback_release(callback);
        rq_free(timed);
        return err;
    }

    opts.on_drop = drop_timed;
    err = rq_submit(queue, start_timed, timed, &opts, handle);
    if (err)
        stop_timing(timed);
    return err;
}
