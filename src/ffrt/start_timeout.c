/* start_timeout.c - gives a task's timeout to ringq as its `start_limit_ns`.
 *
 * The task holds a reference to the callback. The report gives that up if there is one, and
 * otherwise the task does, as it starts or is dropped. */
#include "start_timeout.h"

#include "function.h"
#include "queue_state.h"

#include <stdatomic.h>

struct timed_task {
    rq_fn fn;
    void *arg;
    ffrt_function_header_t *callback;
    struct rq_ffrt_queue *queue;
    rq_task *handle;    /* valid for the task, since ringq has a reference until the outcome */
    atomic_uint owners; /* the task, its submitter, and a report that may come */
};

static void let_go(struct timed_task *timed)
{
    if (atomic_fetch_sub(&timed->owners, 1) == 1) /* pairs with itself */
        rq_free(timed);
}

static void report(const rq_overrun *overrun, void *context)
{
    (void)overrun;
    struct timed_task *timed = context;
    rq_ffrt_queue_call_back(timed->queue, timed->callback);
    let_go(timed);
}

static struct timed_task *end_wait(struct timed_task *timed)
{
    if (!rq_task_is_late(timed->handle)) {
        rq_ffrt_callback_release(timed->callback);
        atomic_fetch_sub(&timed->owners, 1); /* never the last; pairs with let_go() */
    }
    return timed;
}

static void start_timed(void *arg)
{
    struct timed_task *timed = end_wait(arg);
    timed->fn(timed->arg);
    let_go(timed);
}

static void drop_timed(void *arg)
{
    struct timed_task *timed = end_wait(arg);
    rq_ffrt_task_drop(timed->fn, timed->arg);
    let_go(timed);
}

int rq_ffrt_submit_timed(rq_queue *queue, rq_fn fn, void *arg, rq_task_opts opts, rq_task **handle,
                         ffrt_function_header_t *callback, uint64_t timeout_ns)
{
    struct timed_task *timed = rq_alloc(sizeof *timed);
    if (!timed)
        return -ENOMEM;
    *timed = (struct timed_task){fn, arg, rq_ffrt_callback_retain(callback),
                                 rq_queue_context(queue), .owners = 3};
    opts.start_limit_ns = timeout_ns;
    opts.on_late_start = report;
    opts.context = timed;
    opts.on_drop = drop_timed;
    int err = rq_submit(queue, start_timed, timed, &opts, &timed->handle);
    if (err)
        let_go(end_wait(timed));
    if (handle)
        *handle = timed->handle;
    else
        rq_task_release(timed->handle);
    let_go(timed);
    return err;
}
