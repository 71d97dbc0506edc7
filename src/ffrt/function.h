/* function.h - the life of function storage: used once as a task, or shared as a callback. */
#ifndef RQ_FFRT_FUNCTION_H
#define RQ_FFRT_FUNCTION_H

#include <ffrt/queue.h>

/* The task body for a header: exec, destroy and free. */
void rq_ffrt_function_run(void *header);

struct rq_ffrt_closure {
    ffrt_function_t func;
    ffrt_ringq_closure_t copy;
};

/* The task body for one of those, from rq_alloc(): call and free. */
void rq_ffrt_closure_run(void *closure);

/* The task body for a NULL function. */
void rq_ffrt_do_nothing(void *unused);

/* Destroy and free a header that will not run again. NULL is ignored. */
void rq_ffrt_function_drop(void *header);

/* Release what the task fn(arg) holds: a header, a closure, or nothing if the argument is the
 * user's. */
void rq_ffrt_task_drop(ffrt_function_t fn, void *arg);

/* Add or give up a reference to a callback; the last one destroys it. NULL is ignored. */
ffrt_function_header_t *rq_ffrt_callback_retain(ffrt_function_header_t *callback);
void rq_ffrt_callback_release(void *callback);

/* Return: what an attribute holds in place of @earlier once it has been set to @later. */
ffrt_function_header_t *rq_ffrt_callback_replace(ffrt_function_header_t *earlier,
                                                 ffrt_function_header_t *later);

static inline void rq_ffrt_function_exec(ffrt_function_header_t *header)
{
    if (header->exec)
        header->exec(header);
}

#endif
