/* fibers.h over the FFRT C++ face. */
#include "fibers/fibers.h"

#include <ffrt/ffrt.h>
#include <shared_mutex>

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

void fiber_count(size_t times, size_t *counter)
{
    static ffrt::mutex mutex;
    while (times--) {
        std::lock_guard<ffrt::mutex> held(mutex);
        ++*counter;
    }
}

size_t fiber_read_mostly(size_t times, size_t pair[2])
{
    static ffrt::shared_mutex lock;
    size_t torn = 0;
    for (size_t i = 0; i < times; i++) {
        if (i % WRITE_ONE_IN == 0) {
            std::lock_guard<ffrt::shared_mutex> held(lock);
            pair[0]++, pair[1]++;
        } else {
            std::shared_lock<ffrt::shared_mutex> held(lock);
            torn += pair[0] != pair[1];
        }
    }
    return torn;
}

void fiber_sleep(uint64_t duration_us)
{
    ffrt::this_task::sleep_for(std::chrono::microseconds(duration_us));
}
