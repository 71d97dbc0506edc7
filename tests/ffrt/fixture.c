/* fixture.c - queues, tasks and function storage for the tests of the FFRT face. */
#include "fixture.h"

#include <stdatomic.h>

struct probed_function {
    ffrt_function_header_t header;
    struct probe *probe;
};

static char letters[64];
static atomic_uint letter_count;

static void exec_probe(void *header)
{
    struct probe *probe = ((struct probed_function *)header)->probe;
    if (probe->letter)
        letters[letter_count++] = probe->letter;
    if (probe->on_exec)
        probe->on_exec(probe->arg);
    gate_open(&probe->ran);
}

static void destroy_probe(void *header)
{
    struct probe *probe = ((struct probed_function *)header)->probe;
    if (probe->on_destroy)
        probe->on_destroy(probe->arg);
    gate_open(&probe->destroyed);
}

ffrt_function_header_t *function_for(struct probe *probe)
{
    struct probed_function *function =
        ffrt_alloc_auto_managed_function_storage_base(ffrt_function_kind_queue);
    assert_non_null(function);
    /* Like many C callers, leave the reserved words as they were. */
    function->header.exec = exec_probe;
    function->header.destroy = destroy_probe;
    function->probe = probe;
    return &function->header;
}

const char *trace(void)
{
    return letters;
}

void dawdle(void *unused)
{
    (void)unused;
    sleep_ms(20);
}

ffrt_queue_t serial_queue(void)
{
    ffrt_queue_t queue = ffrt_queue_create(ffrt_queue_serial, "serial", NULL);
    assert_non_null(queue);
    return queue;
}

ffrt_queue_t concurrent_queue(int max_concurrency)
{
    ffrt_queue_attr_t attr;
    ffrt_queue_attr_init(&attr);
    ffrt_queue_attr_set_max_concurrency(&attr, max_concurrency);
    ffrt_queue_t queue = ffrt_queue_create(ffrt_queue_concurrent, "concurrent", &attr);
    ffrt_queue_attr_destroy(&attr);
    assert_non_null(queue);
    return queue;
}

void occupy(ffrt_queue_t queue, struct hold *hold)
{
    unsigned earlier = gate_count(&hold->started);
    ffrt_queue_submit_f(queue, hold_blocked, hold, NULL);
    gate_wait_count(&hold->started, earlier + 1);
}

void wait_and_destroy(ffrt_task_handle_t handle)
{
    assert_non_null(handle);
    ffrt_queue_wait(handle);
    ffrt_task_handle_destroy(handle);
}

void finish(ffrt_queue_t queue)
{
    ffrt_task_attr_t last = ranked(ffrt_queue_priority_idle);
    wait_and_destroy(ffrt_queue_submit_h_f(queue, do_nothing, NULL, &last));
    ffrt_queue_destroy(queue);
}

ffrt_task_attr_t named(const char *name)
{
    ffrt_task_attr_t attr;
    ffrt_task_attr_init(&attr);
    ffrt_task_attr_set_name(&attr, name);
    return attr;
}

ffrt_task_attr_t delayed(uint64_t delay_us)
{
    ffrt_task_attr_t attr = named("");
    ffrt_task_attr_set_delay(&attr, delay_us);
    return attr;
}

ffrt_task_attr_t ranked(ffrt_queue_priority_t priority)
{
    ffrt_task_attr_t attr = named("");
    ffrt_task_attr_set_queue_priority(&attr, priority);
    return attr;
}

ffrt_task_attr_t classed(ffrt_qos_t qos)
{
    ffrt_task_attr_t attr = named("");
    ffrt_task_attr_set_qos(&attr, qos);
    return attr;
}
