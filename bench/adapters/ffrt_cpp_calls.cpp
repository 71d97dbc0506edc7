/* Every task is a lambda that captures a function and its argument. */
#include "adapters/ffrt_cpp_calls.h"

#include <deque>
#include <ffrt/ffrt.h>

static ffrt::queue &as_queue(void *queue)
{
    return *static_cast<ffrt::queue *>(queue);
}

void *cpp_queue_create(const char *name, int concurrency, ffrt_qos_t qos)
{
    /* Each is one word, which a block of its own from malloc() would quadruple. */
    static auto *queues = new std::deque<ffrt::queue>;
    return &queues->emplace_back(concurrency ? ffrt::queue_concurrent : ffrt::queue_serial, name,
                                 ffrt::queue_attr().qos(qos).max_concurrency(concurrency));
}

void cpp_submit(void *queue, ffrt_function_t fn, void *arg)
{
    as_queue(queue).submit([fn, arg] { fn(arg); });
}

void cpp_submit_after(void *queue, uint64_t delay_us, ffrt_function_t fn, void *arg)
{
    as_queue(queue).submit([fn, arg] { fn(arg); }, ffrt::task_attr().delay(delay_us));
}

void cpp_submit_and_wait(void *queue, ffrt_function_t fn, void *arg)
{
    as_queue(queue).wait(as_queue(queue).submit_h([fn, arg] { fn(arg); }));
}

void cpp_submit_ranked(void *queue, ffrt_queue_priority_t rank, ffrt_function_t fn, void *arg)
{
    as_queue(queue).submit([fn, arg] { fn(arg); }, ffrt::task_attr().priority(rank));
}

void cpp_submit_named(void *queue, const char *name, ffrt_function_t fn, void *arg)
{
    as_queue(queue).submit([fn, arg] { fn(arg); }, ffrt::task_attr().name(name));
}

static void *keep_reference(ffrt::task_handle &&handle)
{
    alignas(ffrt::task_handle) char undestroyed[sizeof(ffrt::task_handle)];
    return *new (undestroyed) ffrt::task_handle(std::move(handle));
}

void *cpp_submit_h(void *queue, ffrt_function_t fn, void *arg)
{
    return keep_reference(as_queue(queue).submit_h([fn, arg] { fn(arg); }));
}

void cpp_wait(void *handle)
{
    ffrt_queue_wait(ffrt::task_handle(handle));
}

void *cpp_arm(void *queue, uint64_t delay_us, ffrt_function_t fn, void *arg)
{
    return keep_reference(
        as_queue(queue).submit_h([fn, arg] { fn(arg); }, ffrt::task_attr().delay(delay_us)));
}

int cpp_cancel(void *handle)
{
    return ffrt_queue_cancel(ffrt::task_handle(handle));
}
