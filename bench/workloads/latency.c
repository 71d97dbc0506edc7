/* What a task costs when it comes alone. */
#include "workloads/workloads.h"

#include <stdlib.h>

static _Thread_local bool is_caller;

static void answer(void *arg)
{
    require(!is_caller, "a task ran on the thread that submitted it");
    sequence_step(&in_order, as_number(arg));
}

static void run_round_trip(size_t count)
{
    struct queue *queue = started_queue(SERIAL, URGENCY_DEFAULT);
    is_caller = true;
    uint64_t start = now();
    for (size_t i = 0; i < count; i++) {
        queue_post_and_wait(queue, answer, as_arg(i));
        require(in_order.next == i + 1, "the wait for task %zu ended before it ran", i);
    }
    report_mean((double)(now() - start), count);
}

static uint64_t *start_times;

static void note_start(void *arg)
{
    start_times[as_number(arg)] = now();
    ordered_task(arg);
}

struct trickle {
    struct percentiles submit_to_start;
    uint64_t cpu_time; /* of the whole process, so the poster's sleeps are in it */
};

static struct trickle post_each_millisecond(size_t count)
{
    struct queue *queue = started_queue(SERIAL, URGENCY_DEFAULT);
    uint64_t *submit_times = allocate(count, sizeof *submit_times);
    start_times = allocate(count, sizeof *start_times);
    in_order.length = count;

    uint64_t cpu_before = process_cpu_time();
    for (size_t i = 0; i < count; i++) {
        sleep_until(now() + MS); /* no catching up: a burst would find the worker awake */
        submit_times[i] = now();
        queue_post(queue, note_start, as_arg(i));
    }
    event_wait(&finished);
    uint64_t cpu_time = process_cpu_time() - cpu_before;

    for (size_t i = 0; i < count; i++)
        start_times[i] -= submit_times[i];
    struct trickle result = {percentiles_of(start_times, count), cpu_time};
    free(start_times);
    free(submit_times);
    return result;
}

static void run_idle_wake(size_t count)
{
    struct percentiles waits = post_each_millisecond(count).submit_to_start;
    report_percentile(waits.p50, waits);
}

static void run_trickle_cpu(size_t count)
{
    report_mean((double)post_each_millisecond(count).cpu_time / US, count);
}

static uint64_t end_time;

static void note_end(void *arg)
{
    end_time = now();
    signal_finished(arg);
}

static void burst_task(void *arg)
{
    if (sequence_step(&in_order, as_number(arg)))
        note_end(arg);
}

/* From a burst's first post until its last task has run. The workers idle in between. */
static void run_bursts(size_t count)
{
    struct queue *queue = started_queue(SERIAL, URGENCY_DEFAULT);
    uint64_t *times = allocate(count, sizeof *times);
    size_t size = number_in_name();
    for (size_t burst = 0; burst < count; burst++) {
        in_order = (struct sequence){.length = size};
        sleep_until(now() + MS);
        uint64_t start = now();
        for (size_t i = 0; i < size; i++)
            queue_post(queue, burst_task, as_arg(i));
        event_wait(&finished);
        times[burst] = end_time - start;
    }
    struct percentiles all = percentiles_of(times, count);
    set_items(count * size);
    report_percentile(all.p50, all);
    free(times);
}

#ifndef BENCH_FLOOR /* which has its own */
/* From the process's first call. Loading the library is not counted. */
static void run_first_task(size_t count)
{
    (void)count;
    uint64_t start = now();
    queue_post(queue_create(SERIAL, URGENCY_DEFAULT), note_end, NULL);
    event_wait(&finished);
    report_figure((double)(end_time - start) / US);
}
#endif

WORKLOADS = {
    {"round_trip", "ns", run_round_trip, 10000},      {"idle_wake", "us(p50)", run_idle_wake, 500},
    {"trickle_cpu", "us/task", run_trickle_cpu, 500}, {"burst_10", "us(p50)", run_bursts, 100},
    {"burst_1000", "us(p50)", run_bursts, 100},
#ifndef BENCH_FLOOR
    {"first_task", "us", run_first_task, 1},
#endif
};
