/* What a tiny task costs when there are many: time from the first post until the last has run. */
#include "workloads/workloads.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

#define PRODUCERS 4
#define MANY_QUEUES 1000
#define HOP_QUEUES 100
#define MAX_THREADS 256

/* Task n is step n / lane_count of lane n % lane_count. A lane's tasks must run in order. */
static struct sequence lanes[MANY_QUEUES];
static struct {
    APART atomic_size_t count;
} open_lanes;

/* Return: @p count, rounded up so that the lanes are of one length. */
static size_t lanes_init(size_t lane_count, size_t count)
{
    size_t length = (count + lane_count - 1) / lane_count;
    for (size_t i = 0; i < lane_count; i++)
        lanes[i].length = length;
    open_lanes.count = lane_count;
    return length * lane_count;
}

static inline void lane_step(size_t lane_count, size_t number)
{
    if (sequence_step(&lanes[number % lane_count], number / lane_count) &&
        atomic_fetch_sub(&open_lanes.count, 1) == 1)
        event_signal(&finished);
}

static void report_when_finished(uint64_t start, size_t count)
{
    event_wait(&finished);
    report_mean((double)(now() - start), count);
}

static void serial_task(void *arg)
{
    lane_step(1, as_number(arg));
}

void run_serial(size_t count)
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
    pthread_barrier_t ready;
    uint64_t starts[PRODUCERS];
} production;

static void produced_task(void *arg)
{
    lane_step(PRODUCERS, as_number(arg));
}

static void *produce(void *arg)
{
    struct queue *queue = production.queue;
    size_t lane = as_number(arg), count = production.count;
    pthread_barrier_wait(&production.ready);
    production.starts[lane] = now();
    for (size_t i = lane; i < count; i += PRODUCERS)
        queue_post(queue, produced_task, as_arg(i));
    return NULL;
}

void run_producers(size_t count)
{
    production.queue = started_queue(SERIAL, URGENCY_DEFAULT);
    production.count = lanes_init(PRODUCERS, count);
    pthread_barrier_init(&production.ready, NULL, PRODUCERS);
    pthread_t threads[PRODUCERS];
    for (size_t i = 0; i < PRODUCERS; i++)
        require(!pthread_create(&threads[i], NULL, produce, as_arg(i)), "cannot start a thread");
    event_wait(&finished);

    /* The producers note the start: this thread might get no CPU until they are well on. */
    uint64_t end = now(), start = end;
    for (size_t i = 0; i < PRODUCERS; i++) {
        pthread_join(threads[i], NULL);
        if (production.starts[i] < start)
            start = production.starts[i];
    }
    report_mean((double)(end - start), production.count);
}

static void spread_task(void *arg)
{
    lane_step(MANY_QUEUES, as_number(arg));
}

void run_many_queues(size_t count)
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

void run_concurrent(size_t count)
{
    struct queue *queue = started_queue(2, URGENCY_DEFAULT);
    uint64_t start = now();
    for (size_t i = 1; i < count; i++)
        queue_post(queue, counted_task, as_arg(i));
    queue_post(queue, last_counted_task, as_arg(count));
    event_wait(&finished);
    wait_for_tallies(count); /* the last task to start need not be the last to end */
    report_mean((double)(now() - start), count);
}

void run_hops(size_t count)
{
    static struct queue *queues[HOP_QUEUES];
    create_serial_queues(queues, HOP_QUEUES);
    run_chain(queues, HOP_QUEUES, 1);
    uint64_t start = now();
    run_chain(queues, HOP_QUEUES, count);
    report_mean((double)(now() - start), count);
}
