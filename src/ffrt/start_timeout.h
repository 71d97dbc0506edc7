/* start_timeout.h - submits a task whose callback runs if the task is late to start. */
#ifndef RQ_FFRT_START_TIMEOUT_H
#define RQ_FFRT_START_TIMEOUT_H

#include <ffrt/type_def.h>
#include <ringq/ringq.h>

/* As rq_submit(), and call @callback if the task has not started @timeout_ns after it was due.
 * *@handle is set only on return. */
int rq_ffrt_submit_timed(rq_queue *queue, rq_fn fn, void *arg, rq_task_opts opts, rq_task **handle,
                         ffrt_function_header_t *callback, uint64_t timeout_ns);

#endif
