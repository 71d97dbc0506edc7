/* recording.h - wraps the tasks that are submitted while ffrt_dump() records. */
#ifndef RQ_FFRT_RECORDING_H
#define RQ_FFRT_RECORDING_H
#include <ffrt/type_def.h>
#include <stdatomic.h>

/* A hint; the recording itself is under a lock. */
extern __attribute__((visibility("hidden"))) atomic_bool rq_ffrt_records;

static inline bool rq_ffrt_is_recording(void)
{
    return __builtin_expect(atomic_load_explicit(&rq_ffrt_records, memory_order_relaxed), 0);
}

/* Return: function storage that runs or drops fn(arg), and records its end; or NULL when out of
 * memory, and the task goes unrecorded. */
ffrt_function_header_t *rq_ffrt_recorded(ffrt_function_t fn, void *arg,
                                         const ffrt_task_attr_t *attr);

#endif
