/* What a tiny task costs when there are many: time from the first post until the last has run. */
#include "workloads/workloads.h"

#include <pthread.h>

#define MAX_PRODUCERS 16
#define MANY_QUEUES 1000
#define HOP_QUEUES 100

/* Task n is step n / lane_count of lane n % lane_count. A lane's tasks must run in order. */
static struct sequence lanes[MANY_QUEUES];

/* Return: @p count, rounded up so that the lanes are of one length. */
static size_t lanes_init(size_t lane_count, size_t count)
{
    size_t length = (count + lane_count - 1) / lane_count;
    for (size_t i = 0; i < lane_count; i++)
        lanes[i].length = length;
    expect_tasks(lane_count);
    return length * lane_count;
}

static inline void lane_step(size_t lane_count, size_t number)
{
    if (sequence_step(&lanes[number % lane_count], number / lane_count))
        task_is_done();
}

static void serial_task(void *arg)
{
    lane_step(1, as_number(arg));
}

static void run_serial(size_t count)
{
    struct queue *queue = started_queue(SERIAL, URGENCY_DEFAULT);
    lanes_init(1, count);
    uint64_t start = now();
    for (size_t i = 0; i < count; i++)
        queue_post(queue, serial_task, as_arg(i));
    report_when_finished(start, count);
}

static struct {
    APART struct queue *queue;
    size_t count;
    size_t producers;
    APART pthread_barrier_t ready;
    uint64_t starts[MAX_PRODUCERS];
} production;

static void produced_task(void *arg)
{
    lane_step(MAX_PRODUCERS, as_number(arg));
}

static void *produce(void *arg)
{
    struct queue *queue = production.queue;
    size_t lane = as_number(arg), end = production.count / production.producers * MAX_PRODUCERS;
    pthread_barrier_wait(&production.ready);
    production.starts[lane] = now();
    for (size_t i = lane; i < end; i += MAX_PRODUCERS)
        queue_post(queue, produced_task, as_arg(i));
    return NULL;
}

static void time_producers(size_t producers, size_t count)
{
    production.producers = producers;
    production.queue = started_queue(SERIAL, URGENCY_DEFAULT);
    production.count = lanes_init(producers, count);
    pthread_barrier_init(&production.ready, NULL, (unsigned)producers);
    pthread_t threads[MAX_PRODUCERS];
    for (size_t i = 0; i < producers; i++)
        require(!pthread_create(&threads[i], NULL, produce, as_arg(i)), "cannot start a thread");
    event_wait(&finished);

    /* The producers note the start: this thread might get no CPU until they are well on. */
    uint64_t end = now(), start = end;
    for (size_t i = 0; i < producers; i++) {
        pthread_join(threads[i], NULL);
        if (production.starts[i] < start)
            start = production.starts[i];
    }
    report_mean((double)(end - start), production.count);
}

static void run_producers(size_t count)
{
    time_producers(4, count);
}

static void run_n_producers(size_t count)
{
    time_producers(number_in_name(), count);
}

static void spread_task(void *arg)
{
    lane_step(MANY_QUEUES, as_number(arg));
}

static void run_many_queues(size_t count)
{
    static struct queue *queues[MANY_QUEUES];
    create_serial_queues(queues, MANY_QUEUES);
    run_chain(queues, MANY_QUEUES, 1);
    count = lanes_init(MANY_QUEUES, count);
    uint64_t start = now();
    for (size_t i = 0; i < count; i++)
        queue_post(queues[i % MANY_QUEUES], spread_task, as_arg(i));
    report_when_finished(start, count);
}

static void run_hops(size_t count)
{
    static struct queue *queues[HOP_QUEUES];
    create_serial_queues(queues, HOP_QUEUES);
    run_chain(queues, HOP_QUEUES, 1);
    uint64_t start = now();
    run_chain(queues, HOP_QUEUES, count);
    report_mean((double)(now() - start), count);
}

WORKLOADS = {
    {"serial", "ns/task", run_serial, 400000},
    {"producers", "ns/task", run_producers, 400000},
    {"many_queues", "ns/task", run_many_queues, 400000},
    {"hops", "ns/task", run_hops, 400000},
    {"producers_1", "ns/task", run_n_producers, 400000},
    {"producers_2", "ns/task", run_n_producers, 400000},
    {"producers_8", "ns/task", run_n_producers, 400000},
    {"producers_16", "ns/task", run_n_producers, 400000},
};
