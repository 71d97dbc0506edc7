/* What a task costs when it comes alone. */
#include "workloads/workloads.h"

#include <stdlib.h>

static struct sequence tasks;
static _Thread_local bool is_caller;

static void answer(void *arg)
{
    require(!is_caller, "a task ran on the thread that submitted it");
    sequence_step(&tasks, as_number(arg));
}

void run_round_trip(size_t count)
{
    struct queue *queue = started_queue(SERIAL, URGENCY_DEFAULT);
    is_caller = true;
    uint64_t start = now();
    for (size_t i = 0; i < count; i++) {
        queue_post_and_wait(queue, answer, as_arg(i));
        require(tasks.next == i + 1, "the wait for task %zu ended before it ran", i);
    }
    report_mean((double)(now() - start), count);
}

static uint64_t *start_times;

static void note_start(void *arg)
{
    start_times[as_number(arg)] = now();
    if (sequence_step(&tasks, as_number(arg)))
        event_signal(&finished);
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
    tasks.length = count;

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

void run_idle_wake(size_t count)
{
    struct percentiles waits = post_each_millisecond(count).submit_to_start;
    report_percentile(waits.p50, waits);
}

void run_trickle_cpu(size_t count)
{
    report_mean((double)post_each_millisecond(count).cpu_time / US, count);
}
