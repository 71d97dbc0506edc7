/* fibers.h over the FFRT C++ face. */
#include "fibers/fibers.h"

#include <ffrt/ffrt.h>

void fibers_start(size_t count, void (*fn)(void *number))
{
    static ffrt::queue *queue;
    queue = new ffrt::queue(ffrt::queue_concurrent, "bench",
                            ffrt::queue_attr().max_concurrency(static_cast<int>(count)));
    for (size_t i = 0; i < count; i++) /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
        queue->submit([fn, i] { fn(reinterpret_cast<void *>(i)); });
}

void fiber_take_turns(size_t side, size_t turns, size_t *taken)
{
    static ffrt::mutex mutex;
    static ffrt::condition_variable changed;
    while (turns--) {
        std::unique_lock<ffrt::mutex> lock(mutex);
        changed.wait(lock, [=] { return *taken % 2 == side; });
        ++*taken;
        changed.notify_one();
    }
}

void fiber_sleep(uint64_t duration_us)
{
    ffrt::this_task::sleep_for(std::chrono::microseconds(duration_us));
}
