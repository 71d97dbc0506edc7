/* queue_state.h - what the face keeps for a queue, as the native queue's `context`. */
#ifndef RQ_FFRT_QUEUE_STATE_H
#define RQ_FFRT_QUEUE_STATE_H

#include <ffrt/type_def.h>
#include <ringq/ringq.h>

struct rq_ffrt_queue {
    ffrt_function_header_t *overrun_callback; /* NULL if the queue has no timeout */
    rq_queue
        *callbacks;  /* made for the first timeout, so that a slow one delays no other queue's */
    int concurrency; /* how many tasks it runs at once */
    bool concurrent;
};

/* Its address is the `context` of each queue that the face makes for callbacks. FFRT has no such
 * queues: it runs callbacks as general tasks. */
extern char rq_ffrt_callback_queue_mark;

/* The name of those for timeouts. */
#define RQ_FFRT_TIMEOUTS "ffrt timeouts"

/* From a watchdog callback of the queue: have @callback run, and give up a reference to it. */
void rq_ffrt_queue_call_back(struct rq_ffrt_queue *state, ffrt_function_header_t *callback);

/* The queue's `on_destroyed`. It waits for those callbacks. */
void rq_ffrt_queue_end(void *context);

#endif
