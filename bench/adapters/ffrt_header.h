/* adapter.h over the FFRT C face's calls that take a function header in managed storage. */
#include <ffrt/ffrt.h>

struct closure {
    ffrt_function_header_t header;
    task_fn fn;
    void *arg;
};

static inline void closure_run(void *header)
{
    struct closure *closure = header;
    closure->fn(closure->arg);
}

static inline ffrt_function_header_t *closure_of_kind(ffrt_function_kind_t kind, task_fn fn,
                                                      void *arg)
{
    struct closure *closure = ffrt_alloc_auto_managed_function_storage_base(kind);
    require(closure, "no function storage");
    *closure = (struct closure){.header.exec = closure_run, .fn = fn, .arg = arg};
    return &closure->header;
}

#define closure_create(fn, arg) closure_of_kind(ffrt_function_kind_queue, fn, arg)
#define submit(queue, fn, arg, attr) ffrt_queue_submit(queue, closure_create(fn, arg), attr)
#define submit_with_handle(queue, fn, arg, attr) \
    ffrt_queue_submit_h(queue, closure_create(fn, arg), attr)

#include "adapters/ffrt_common.h"
