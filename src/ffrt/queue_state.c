/* queue_state.c - runs a queue's timeout callbacks, and ends its state after the last of them. */
#include "queue_state.h"

#include "function.h"

char rq_ffrt_callback_queue_mark;

/* This destroy does not wait if a callback makes it, so each callback holds a reference. */
void rq_ffrt_queue_end(void *context)
{
    struct rq_ffrt_queue *state = context;
    rq_queue_destroy(state->callbacks);
    rq_ffrt_callback_release(state->overrun_callback);
    rq_free(state);
}

static void run_callback(void *callback)
{
    rq_ffrt_function_exec(callback);
    rq_ffrt_callback_release(callback);
}

void rq_ffrt_queue_call_back(struct rq_ffrt_queue *state, ffrt_function_header_t *callback)
{
    rq_queue_opts opts = {.name = RQ_FFRT_TIMEOUTS,
                          .on_drop = rq_ffrt_callback_release,
                          .watchdog_ns = RQ_FOREVER,
                          .context = &rq_ffrt_callback_queue_mark};
    if ((!state->callbacks && rq_queue_create(&state->callbacks, &opts)) ||
        rq_post(state->callbacks, run_callback, callback))
        run_callback(callback);
}
