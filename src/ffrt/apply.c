/* apply.c - calls one function many times, from as many tasks as a queue runs at once. */
#include "queue_state.h"
#include "retry.h"

#include <ffrt/ffrt.h>
#include <stdatomic.h>

enum {
    PORTIONS_PER_TASK = 16 /* so that tasks which start late or run slowly even out */
};

struct job {
    ffrt_function_t func;
    void *arg;
    uint32_t count, portion;
    _Atomic uint64_t claimed; /* only shares out the calls, so it has no partner */
};

static void work(void *arg)
{
    struct job *job = arg;
    for (uint64_t next; (next = atomic_fetch_add(&job->claimed, job->portion)) < job->count;)
        for (uint64_t end = next + job->portion; next < end && next < job->count; next++)
            job->func(job->arg);
}

/* The job is on the caller's stack, so there is no giving up. */
static void await_and_release(rq_task *task)
{
    if (task)
        (void)RQ_FFRT_RETRY(rq_task_wait(task, RQ_FOREVER));
    rq_task_release(task);
}

void ffrt_ringq_queue_apply(ffrt_queue_t queue, uint32_t count, ffrt_function_t func, void *arg,
                            const ffrt_task_attr_t *attr)
{
    const struct rq_ffrt_queue *state = rq_queue_context(queue);
    if (!state || !count || !func)
        return;
    uint32_t tasks = count < (uint32_t)state->concurrency ? count : (uint32_t)state->concurrency;
    struct job job = {func, arg, count, .portion = count / tasks / PORTIONS_PER_TASK + 1};
    rq_queue *own_queue = rq_current_queue();
    bool drains = state->concurrent && !rq_current_task_id();

    /* A task of the queue may hold the slot that its helpers need, so it does not count on them. */
    uint32_t helpers = tasks - (own_queue == queue);
    rq_task **handles = helpers ? rq_alloc(helpers * sizeof(rq_task *)) : NULL;
    rq_task *only;
    if (helpers && !handles) {
        handles = &only;
        helpers = 1;
    }
    for (uint32_t i = 0; i < helpers; i++)
        handles[i] = ffrt_queue_submit_h_f(queue, work, &job, attr);
    if (own_queue == queue) {
        work(&job);
        for (uint32_t i = 0; i < helpers; i++)
            rq_task_cancel(handles[i]);
    }
    for (uint32_t i = 0; i < helpers; i++)
        await_and_release(handles[i]);
    if (handles != &only)
        rq_free(handles);
    if (drains)
        rq_queue_drain(queue, RQ_FOREVER);
}
