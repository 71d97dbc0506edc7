/* stand_in.h - what ffrt_get_cur_task() gives a task that has no handle: its id, made odd. */
#ifndef RQ_FFRT_STAND_IN_H
#define RQ_FFRT_STAND_IN_H
#include <ffrt/type_def.h>
#include <ringq/ringq.h>

static inline ffrt_task_handle_t rq_ffrt_stand_in(uint64_t task_id)
{
    return (void *)(uintptr_t)(task_id * 2 + 1); /* NOLINT(performance-no-int-to-ptr) */
}

/* Return: NULL for a stand-in. */
static inline rq_task *rq_ffrt_native_task(const void *handle)
{
    return (uintptr_t)handle % 2 ? NULL : (rq_task *)handle;
}

static inline uint64_t rq_ffrt_task_id(const void *handle)
{
    return (uintptr_t)handle % 2 ? (uintptr_t)handle / 2 : rq_task_id(handle);
}

#endif
