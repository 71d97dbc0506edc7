/* The paths whose sharing is counted. The number in a name is rq_config's `cpus`. A task computes
 * for a moment, so that a run lasts until every worker has had its turns on a small machine. */
#include "workloads/workloads.h"
#include "sharing/hooks.h"
#include "sharing/report.h"

#include <stdatomic.h>
#include <sys/socket.h>

#define QUEUES 1000
#define CHAINS 250
#define TASK_WORK US

static struct queue *queues[QUEUES];
static atomic_size_t tasks_run, workers;

static void work(void)
{
    static _Thread_local bool has_worked;
    workers += !has_worked;
    has_worked = true;
    tasks_run++;
    compute_for(TASK_WORK);
}

static void begin(void)
{
    require_ok(rq_configure(&(rq_config){.cpus = (int)number_in_name()}));
    create_serial_queues(queues, QUEUES);
    run_chain(queues, QUEUES, QUEUES);
    counting_start();
}

static void end(size_t count)
{
    require(tasks_run == count, "%zu tasks ran, of %zu", tasks_run, count);
    report_sharing(count, workers);
}

static void plain_task(void *arg)
{
    (void)arg;
    work();
    task_is_done();
}

static void post_all(size_t queue_count, size_t count)
{
    expect_tasks(count);
    for (size_t i = 0; i < count; i++)
        queue_post(queues[i % queue_count], plain_task, NULL);
    event_wait(&finished);
    end(count);
}

static void run_many_queues(size_t count)
{
    begin();
    post_all(QUEUES, count);
}

/* The control: all workers take from one queue, so the count must find a shared line. */
static void run_one_queue(size_t count)
{
    begin();
    queues[0] = queue_create((int)number_in_name(), URGENCY_DEFAULT);
    post_all(1, count);
}

static void hop(void *arg)
{
    size_t number = as_number(arg);
    work();
    if (number < CHAINS)
        task_is_done();
    else
        queue_post(queues[(number * 2654435761U >> 12) % QUEUES], hop, as_arg(number - CHAINS));
}

/* Each task posts the next to a scattered queue, which is mostly idle and must be scheduled. */
static void run_hops(size_t count)
{
    count = count < CHAINS ? CHAINS : count;
    begin();
    expect_tasks(CHAINS);
    for (size_t i = 0; i < CHAINS; i++)
        queue_post(queues[i], hop, as_arg(count - 1 - i));
    event_wait(&finished);
    end(count);
}

/* A tree of this many tasks, split unevenly. */
static void fork_and_join(void *arg)
{
    size_t below = as_number(arg) - 1, left = below * 5 / 8;
    work();
    if (left)
        require_ok(rq_spawn(fork_and_join, as_arg(left)));
    if (below) {
        require_ok(rq_spawn(fork_and_join, as_arg(below - left)));
        require_ok(rq_join(RQ_FOREVER));
    }
}

static void run_fork_join(size_t count)
{
    begin();
    require_ok(rq_spawn(fork_and_join, as_arg(count)));
    require_ok(rq_join(RQ_FOREVER));
    end(count);
}

static int sockets[CHAINS];
static size_t rounds;

/* Pairs of fibers pass a byte back and forth, and each wait has a deadline. */
static void pass_a_byte(void *number)
{
    int fd = sockets[as_number(number)];
    bool begins = as_number(number) % 2;
    for (size_t i = 0; i < 2 * rounds; i++) {
        char byte = 0;
        bool sends = i % 2 != begins;
        ssize_t count = sends ? rq_send(fd, &byte, 1, 0, RQ_FOREVER)
                              : rq_recv(fd, &byte, 1, 0, rq_after(60 * SEC));
        require(count == 1, "%s", rq_last_error());
        if (sends)
            work();
    }
    task_is_done();
}

static void sleep_often(void *number)
{
    for (size_t i = 0; i < rounds; i++) {
        require_ok(rq_sleep(MS + as_number(number) * US));
        work();
    }
    task_is_done();
}

static void run_on_fibers(rq_fn fn, size_t count)
{
    rq_queue *queue;
    rounds = count / CHAINS + 1;
    begin();
    require_ok(rq_queue_create(&queue, &(rq_queue_opts){.fibers = true, .concurrency = CHAINS}));
    expect_tasks(CHAINS);
    for (size_t i = 0; i < CHAINS; i++)
        require_ok(rq_post(queue, fn, as_arg(i)));
    event_wait(&finished);
    end(rounds * CHAINS);
}

static void run_sockets(size_t count)
{
    for (size_t i = 0; i < CHAINS; i += 2)
        require(!socketpair(AF_UNIX, SOCK_STREAM, 0, &sockets[i]), "socketpair: %m");
    run_on_fibers(pass_a_byte, count);
}

static void run_sleeps(size_t count)
{
    run_on_fibers(sleep_often, count);
}

WORKLOADS = {
    {"sockets_16", "writes/task", run_sockets, 200000},
    {"sockets_64", "writes/task", run_sockets, 200000},
    {"sleeps_16", "writes/task", run_sleeps, 200000},
    {"sleeps_64", "writes/task", run_sleeps, 200000},
    {"many_queues_16", "writes/task", run_many_queues, 500000},
    {"many_queues_64", "writes/task", run_many_queues, 500000},
    {"hops_16", "writes/task", run_hops, 500000},
    {"hops_64", "writes/task", run_hops, 500000},
    {"fork_join_16", "writes/task", run_fork_join, 500000},
    {"fork_join_64", "writes/task", run_fork_join, 500000},
    {"one_queue_16", "writes/task", run_one_queue, 500000},
    {"one_queue_64", "writes/task", run_one_queue, 500000},
};
