/* The steps that several workloads take. */
#include "workloads/workloads.h"

#include <stdatomic.h>

void signal_finished(void *arg)
{
    (void)arg;
    event_signal(&finished);
}

void do_nothing(void *arg)
{
    (void)arg;
}

void must_not_run(void *arg)
{
    fail("timeout %zu fired", as_number(arg));
}

static struct {
    APART atomic_size_t count;
} undone;

void expect_tasks(size_t count)
{
    undone.count = count;
}

void task_is_done(void)
{
    if (atomic_fetch_sub(&undone.count, 1) == 1)
        event_signal(&finished);
}

struct sequence in_order;

void ordered_task(void *number)
{
    if (sequence_step(&in_order, as_number(number)))
        event_signal(&finished);
}

void report_when_finished(uint64_t start, size_t count)
{
    event_wait(&finished);
    report_mean((double)(now() - start), count);
}

struct queue *started_queue(int concurrency, enum urgency urgency)
{
    struct queue *queue = queue_create(concurrency, urgency);
    queue_post(queue, signal_finished, NULL);
    event_wait(&finished);
    return queue;
}

static struct event released;

static void wait_for_release(void *arg)
{
    signal_finished(arg);
    event_wait(&released);
}

void hold_queue(struct queue *queue)
{
    event_init(&released);
    queue_post(queue, wait_for_release, NULL);
    event_wait(&finished);
}

void release_queue(void)
{
    event_signal(&released);
}

void create_serial_queues(struct queue **queues, size_t count)
{
    for (size_t i = 0; i < count; i++)
        queues[i] = queue_create(SERIAL, URGENCY_DEFAULT);
}

static struct {
    struct sequence hops;
    struct queue **queues;
    size_t queue_count;
    size_t position;
} chain;

static void hop(void *arg)
{
    size_t number = as_number(arg);
    if (sequence_step(&chain.hops, number)) {
        event_signal(&finished);
        return;
    }
    if (++chain.position == chain.queue_count)
        chain.position = 0;
    queue_post(chain.queues[chain.position], hop, as_arg(number + 1));
}

void run_chain(struct queue **queues, size_t queue_count, size_t hops)
{
    chain.hops = (struct sequence){.length = hops};
    chain.queues = queues;
    chain.queue_count = queue_count;
    chain.position = 0;
    queue_post(queues[0], hop, as_arg(0));
    event_wait(&finished);
}
