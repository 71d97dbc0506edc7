/* What tasks, delays and queues cost while very many exist. Memory is the growth of the resident
 * set, so allocators' overhead counts. Time covers an item's whole life. */
#include "workloads/workloads.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* smaps_rollup walks the page tables; the counters behind statm lag by up to megabytes. */
static double resident_bytes(void)
{
    static const char path[] = "/proc/self/smaps_rollup", label[] = "Anonymous:";
    char text[4096] = "";
    FILE *file = fopen(path, "re");
    require(file, "%s: %m", path);
    require(fread(text, 1, sizeof text - 1, file) > 0, "%s is empty", path);
    fclose(file);
    const char *line = strstr(text, label);
    require(line, "%s lacks \"%s\"", path, label);
    return strtod(line + strlen(label), NULL) * 1024;
}

/* Of an item, in bytes and nanoseconds. */
struct cost {
    double memory, time;
};

static struct cost cost_of_waiting(size_t count)
{
    struct queue *queue = started_queue(SERIAL, URGENCY_DEFAULT);
    in_order.length = count;
    hold_queue(queue);

    double before = resident_bytes();
    uint64_t start = now();
    for (size_t i = 0; i < count; i++)
        queue_post(queue, ordered_task, as_arg(i));
    uint64_t elapsed = now() - start;
    double growth = resident_bytes() - before;

    require(in_order.next == 0, "tasks overtook the one that held their serial queue");
    start = now();
    release_queue();
    event_wait(&finished);
    elapsed += now() - start;
    return (struct cost){growth / (double)count, (double)elapsed / (double)count};
}

/* Each queue has run a task, so whatever it allocates on first use and then keeps is counted. */
static struct cost cost_of_queues(size_t count)
{
    struct queue **queues = allocate(count, sizeof(struct queue *));
    started_queue(SERIAL, URGENCY_DEFAULT);
    double before = resident_bytes();
    uint64_t start = now();
    create_serial_queues(queues, count);
    run_chain(queues, count, count);
    uint64_t elapsed = now() - start;
    double growth = resident_bytes() - before;
    free(queues);
    return (struct cost){growth / (double)count, (double)elapsed / (double)count};
}

/* The delays are armed and cancelled in scattered order. The time is the process's CPU time, since
 * an implementation may leave the work to its other threads. */
static struct cost cost_of_delays(size_t count)
{
    struct queue *queue = started_queue(SERIAL, URGENCY_DEFAULT);
    struct timeout **timeouts = allocate(count, sizeof(struct timeout *));
    size_t *order = shuffled_indexes(count);
    double before = resident_bytes();
    uint64_t start = process_cpu_time();
    for (size_t i = 0; i < count; i++)
        timeouts[i] = timeout_arm(queue, DISTANT_US + order[i], must_not_run, as_arg(i));
    uint64_t elapsed = process_cpu_time() - start;
    double growth = resident_bytes() - before;

    start = process_cpu_time();
    for (size_t i = 0; i < count; i++)
        timeout_cancel(timeouts[order[i]]);
    queue_post_after(queue, 1, signal_finished, NULL);
    event_wait(&finished);
    elapsed += process_cpu_time() - start;
    free(order);
    free(timeouts);
    return (struct cost){growth / (double)count, (double)elapsed / (double)count};
}

static void run_task_bytes(size_t count)
{
    report_figure(cost_of_waiting(count).memory);
}

static void run_queue_bytes(size_t count)
{
    report_figure(cost_of_queues(count).memory);
}

static void report_cost(struct cost cost)
{
    add_detail(cost.memory, "bytes");
    report_figure(cost.time);
}

static void run_waiting(size_t count)
{
    report_cost(cost_of_waiting(count));
}

static void run_delays(size_t count)
{
    report_cost(cost_of_delays(count));
}

static void run_queues(size_t count)
{
    report_cost(cost_of_queues(count));
}

WORKLOADS = {
    {"task_bytes", "bytes", run_task_bytes, 400000},
    {"queue_bytes", "bytes", run_queue_bytes, 20000},
    {"waiting_1m", "ns/task", run_waiting, 1000000},
    {"waiting_10m", "ns/task", run_waiting, 10000000},
    {"delays_100k", "CPU-ns/delay", run_delays, 100000},
    {"delays_1m", "CPU-ns/delay", run_delays, 1000000},
    {"queues_10k", "ns/queue", run_queues, 10000},
    {"queues_100k", "ns/queue", run_queues, 100000},
};
