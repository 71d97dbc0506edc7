/* function.c - the life of function storage: used once as a task, or shared as a callback.
 *
 * A callback counts its references in its header's reserved words, which keeps every block at 96
 * bytes. Callers leave those words unset, so a mark tells whether the count has begun. */
#include "function.h"

#include <ffrt/task.h>
#include <ringq/ringq.h>

enum {
    COUNT_WORD,
    MARK_WORD,
};

void *ffrt_alloc_auto_managed_function_storage_base(ffrt_function_kind_t kind)
{
    (void)kind;
    void *storage = rq_alloc(ffrt_auto_managed_function_storage_size);
    if (!storage)
        rq_log("ffrt_alloc_auto_managed_function_storage_base: out of memory");
    return storage;
}

void rq_ffrt_function_drop(void *header)
{
    ffrt_function_header_t *function = header;
    if (function && function->destroy)
        function->destroy(function);
    rq_free(function);
}

void rq_ffrt_function_run(void *header)
{
    rq_ffrt_function_exec(header);
    rq_ffrt_function_drop(header);
}

void rq_ffrt_closure_run(void *closure)
{
    struct rq_ffrt_closure *task = closure;
    task->func(&task->copy);
    rq_free(task);
}

void rq_ffrt_do_nothing(void *unused)
{
    (void)unused;
}

void rq_ffrt_task_drop(ffrt_function_t fn, void *arg)
{
    if (fn == rq_ffrt_function_run)
        rq_ffrt_function_drop(arg);
    else if (fn == rq_ffrt_closure_run)
        rq_free(arg);
}

/* It depends on the address, so that a header copied from a callback does not pass for one. */
static uint64_t mark_of(const ffrt_function_header_t *callback)
{
    return (uintptr_t)callback ^ UINT64_C(0x9e3779b97f4a7c15);
}

ffrt_function_header_t *rq_ffrt_callback_retain(ffrt_function_header_t *callback)
{
    if (!callback)
        return NULL;
    if (callback->reserve[MARK_WORD] == mark_of(callback)) {
        /* The caller's own reference keeps it alive, so this has no partner. */
        __atomic_fetch_add(&callback->reserve[COUNT_WORD], 1, __ATOMIC_RELAXED);
    } else {
        callback->reserve[MARK_WORD] = mark_of(callback);
        callback->reserve[COUNT_WORD] = 1;
    }
    return callback;
}

void rq_ffrt_callback_release(void *callback)
{
    ffrt_function_header_t *header = callback;
    /* Pairs with itself: the last holder sees every other's calls before it destroys. */
    if (!header || __atomic_sub_fetch(&header->reserve[COUNT_WORD], 1, __ATOMIC_ACQ_REL))
        return;
    header->reserve[MARK_WORD] = 0; /* the block will be handed out again */
    rq_ffrt_function_drop(header);
}

ffrt_function_header_t *rq_ffrt_callback_replace(ffrt_function_header_t *earlier,
                                                 ffrt_function_header_t *later)
{
    if (!later)
        return earlier;
    rq_ffrt_callback_retain(later); /* first, as the two may be the same */
    rq_ffrt_callback_release(earlier);
    return later;
}
