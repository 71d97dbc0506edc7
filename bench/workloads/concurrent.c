/* Concurrent queues: time from the first post until the last task has run. */
#include "workloads/workloads.h"

#include <sched.h>
#include <stdatomic.h>

#define MAX_THREADS 256

/* Each worker counts on lines of its own: one shared counter would cost more than a task does. */
static struct tally {
    APART atomic_size_t tasks;
    atomic_size_t sum; /* of their numbers */
} tallies[MAX_THREADS];
static atomic_size_t tallies_taken;

static inline void add_as_sole_writer(atomic_size_t *counter, size_t amount)
{
    size_t value = atomic_load_explicit(counter, memory_order_relaxed);
    atomic_store_explicit(counter, value + amount, memory_order_release);
}

static void counted_task(void *arg)
{
    static _Thread_local struct tally *own;
    if (!own) {
        size_t index = atomic_fetch_add(&tallies_taken, 1);
        require(index < MAX_THREADS, "more than %d threads ran tasks", MAX_THREADS);
        own = &tallies[index];
    }
    add_as_sole_writer(&own->sum, as_number(arg));
    add_as_sole_writer(&own->tasks, 1);
}

static void last_counted_task(void *arg)
{
    counted_task(arg);
    event_signal(&finished);
}

static void wait_for_tallies(size_t count)
{
    size_t tasks, sum;
    for (;; sched_yield()) {
        tasks = sum = 0;
        for (size_t i = 0; i < tallies_taken && i < MAX_THREADS; i++) {
            tasks += tallies[i].tasks;
            sum += tallies[i].sum;
        }
        if (tasks >= count)
            break;
    }
    require(tasks == count && sum == count * (count + 1) / 2, "some task ran twice");
}

static void time_tasks(struct queue *queue, task_fn fn, task_fn last, size_t count)
{
    uint64_t start = now();
    for (size_t i = 1; i < count; i++)
        queue_post(queue, fn, as_arg(i));
    queue_post(queue, last, as_arg(count));
    event_wait(&finished);
    wait_for_tallies(count); /* the last task to start need not be the last to end */
    report_mean((double)(now() - start), count);
}

static void run_concurrent(size_t count)
{
    time_tasks(started_queue(2, URGENCY_DEFAULT), counted_task, last_counted_task, count);
}

static void run_priorities(size_t count)
{
    struct queue *queue = started_queue(2, URGENCY_DEFAULT);
    uint64_t start = now();
    for (size_t i = 1; i < count; i++)
        queue_post_ranked(queue, (uint32_t)(i * 2654435761U) / (UINT32_MAX / RANKS + 1),
                          counted_task, as_arg(i));
    queue_post_ranked(queue, RANKS - 1, last_counted_task, as_arg(count));
    event_wait(&finished);
    wait_for_tallies(count);
    report_mean((double)(now() - start), count);
}

static APART size_t work_steps;

/* A step is a multiply and an add that depend on the step before: about a nanosecond. */
static void working_task(void *arg)
{
    uint64_t value = as_number(arg);
    for (size_t steps = work_steps; steps; steps--) {
        value = value * UINT64_C(6364136223846793005) + 1;
        __asm__ volatile("" : "+r"(value));
    }
    counted_task(arg);
}

static void last_working_task(void *arg)
{
    working_task(arg);
    event_signal(&finished);
}

static void run_work(size_t count)
{
    work_steps = number_in_name();
    time_tasks(started_queue(usable_cpus(), URGENCY_DEFAULT), working_task, last_working_task,
               count);
}

WORKLOADS = {
    {"concurrent", "ns/task", run_concurrent, 400000},
    {"priorities", "ns/task", run_priorities, 400000},
    {"work_100", "ns/task", run_work, 400000},
    {"work_1000", "ns/task", run_work, 100000},
    {"work_10000", "ns/task", run_work, 10000},
    {"work_100000", "ns/task", run_work, 1000},
};
