/* fixture.h - queues, tasks and function storage for the tests of the FFRT face.
 * Each test runs in a process of its own, so any thread may assert and statics start at zero. */
#ifndef TESTS_FFRT_FIXTURE_H
#define TESTS_FFRT_FIXTURE_H

#include "support/support.h"

#include <ffrt/ffrt_inner.h>

#define MS_US UINT64_C(1000)
#define MS_NS UINT64_C(1000000)
#define HOUR_US UINT64_C(3600000000)

/** Follows one block of function storage. */
struct probe {
    char letter;                /**< if set, `exec` adds it to the trace */
    ffrt_function_t on_exec;    /**< optional; receives `arg` */
    ffrt_function_t on_destroy; /**< likewise */
    void *arg;
    struct gate ran, destroyed; /**< opened as `exec` and `destroy` return */
};

ffrt_function_header_t *function_for(struct probe *probe);

/** The letters of the probes that have run, in order. */
const char *trace(void);

#define assert_calls(probe, execs, destroys)                         \
    do {                                                             \
        assert_int_equal(gate_count(&(probe)->ran), execs);          \
        assert_int_equal(gate_count(&(probe)->destroyed), destroys); \
    } while (0)

/** A task body that gives whatever must wait for it the chance not to. */
void dawdle(void *unused);

ffrt_queue_t serial_queue(void);
ffrt_queue_t concurrent_queue(int max_concurrency);

/** Submit a task that keeps a slot until hold->release opens, and wait for it to start. */
void occupy(ffrt_queue_t queue, struct hold *hold);

/** Wait for every due task of a queue that runs one at a time, then destroy the queue. */
void finish(ffrt_queue_t queue);

void wait_and_destroy(ffrt_task_handle_t handle);

/** Attributes that hold nothing to release, unless the name is long. */
ffrt_task_attr_t named(const char *name);
ffrt_task_attr_t delayed(uint64_t delay_us);
ffrt_task_attr_t ranked(ffrt_queue_priority_t priority);
ffrt_task_attr_t classed(ffrt_qos_t qos);

/** Dependence lists, such as DEPS(KEY(&x), TASK(handle)). */
#define KEY(address) ((ffrt_dependence_t){ffrt_dependence_data, address})
#define TASK(handle) ((ffrt_dependence_t){ffrt_dependence_task, handle})
#define DEPS(...)                                                \
    (&(ffrt_deps_t){COUNT(((ffrt_dependence_t[]){__VA_ARGS__})), \
                    (ffrt_dependence_t[]){__VA_ARGS__}})

#endif
