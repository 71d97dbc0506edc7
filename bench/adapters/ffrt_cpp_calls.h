/* The workloads are C, so they reach the FFRT C++ face through these, at one more call a task. */
#ifndef BENCH_FFRT_CPP_CALLS_H
#define BENCH_FFRT_CPP_CALLS_H

#include <ffrt/type_def.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A @p concurrency of 0 makes a serial queue. */
void *cpp_queue_create(const char *name, int concurrency, ffrt_qos_t qos);
void cpp_submit(void *queue, ffrt_function_t fn, void *arg);
void cpp_submit_after(void *queue, uint64_t delay_us, ffrt_function_t fn, void *arg);
void cpp_submit_and_wait(void *queue, ffrt_function_t fn, void *arg);
void cpp_submit_ranked(void *queue, ffrt_queue_priority_t rank, ffrt_function_t fn, void *arg);
void cpp_submit_named(void *queue, const char *name, ffrt_function_t fn, void *arg);

/* Each result is a reference to the task, which cpp_wait() or cpp_cancel() gives up. */
void *cpp_submit_h(void *queue, ffrt_function_t fn, void *arg);
void cpp_wait(void *handle);
void *cpp_arm(void *queue, uint64_t delay_us, ffrt_function_t fn, void *arg);
int cpp_cancel(void *handle);

#ifdef __cplusplus
}
#endif

#endif
