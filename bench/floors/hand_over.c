/* The floors of rows in which one thread hands another something: a task or a lock. */
#include "floors/floors.h"
#include "support/driver.h"

#include <liburing.h>
#include <pthread.h>

static APART atomic_size_t ran;

static void count_task(void *unused)
{
    (void)unused;
    atomic_store_explicit(&ran, ran + 1, memory_order_release);
}

/* While a delay waits, each post must read the clock to keep its place in the order. */
static void run_mixed_delays(size_t count)
{
    ring_start();
    uint64_t start = now();
    for (size_t i = 0; i < count; i++)
        ring_post(count_task, as_arg(now()));
    ring_drain();
    require(ran == count, "a task was lost");
    report_mean((double)(now() - start), count);
}

/* Nobody contends, so it is one atomic step to lock and one to unlock. */
static void run_rwlock(size_t count)
{
    static atomic_uint readers;
    uint64_t start = now();
    for (size_t i = 0; i < count; i++) {
        readers++;
        require(readers-- == 1, "a wrong count");
    }
    report_mean((double)(now() - start), count);
}

static uint64_t started_at;

/* A supervisor, and the worker that it starts. Each has a ring, if the kernel allows. */
static void *start_with_ring(void *more)
{
    struct io_uring ring;
    pthread_t thread;
    (void)io_uring_queue_init(8, &ring, 0);
    if (more) {
        require(!pthread_create(&thread, NULL, start_with_ring, NULL), "cannot start a thread");
        pthread_join(thread, NULL);
    } else {
        started_at = now();
    }
    return NULL;
}

static void run_first_task(size_t count)
{
    pthread_t thread;
    uint64_t start = now();
    require(!pthread_create(&thread, NULL, start_with_ring, as_arg(count)),
            "cannot start a thread");
    pthread_join(thread, NULL);
    report_figure((double)(started_at - start) / US);
}

WORKLOADS = {
    {"mixed_delays", "ns/task", run_mixed_delays, 400000},
    {"rwlock", "ns/lock", run_rwlock, 4000000},
    {"first_task", "us", run_first_task, 1},
};
