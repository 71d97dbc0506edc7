/* canary.c - promise 5: a queue gets a worker, whatever its class's other queues do.
 *
 * The neighbours never let go until the canary has run, so a stall is a hang and not a matter of
 * timing. How long the canary waited is only printed. */
#include "stress/stress.h"

#include <pthread.h>
#include <unistd.h>

enum {
    PAST_THE_THREAD_LIMIT = 80,
    CANARIES = 3
};

static struct gate begun, released;
static pthread_mutex_t held = PTHREAD_MUTEX_INITIALIZER;
static rq_wait_group release;
uint64_t longest_canary_wait;

static void block(void *unused)
{
    (void)unused;
    gate_open(&begun);
    gate_wait(&released);
}

static void compute(void *unused)
{
    (void)unused;
    gate_open(&begun);
    gate_spin(&released);
}

static void keep_waking(void *unused)
{
    (void)unused;
    for (gate_open(&begun); !gate_is_open(&released);)
        MUST(rq_sleep(RQ_US(50)));
}

static void keep_yielding(void *unused)
{
    (void)unused;
    for (gate_open(&begun); !gate_is_open(&released);)
        rq_yield();
}

static void keep_posting(void *is_first)
{
    if (is_first)
        gate_open(&begun);
    if (!gate_is_open(&released))
        MUST(rq_post(rq_current_queue(), keep_posting, NULL));
}

static void wait_holding_a_pthread_mutex(void *unused)
{
    (void)unused;
    gate_open(&begun);
    pthread_mutex_lock(&held);
    MUST(rq_wait_group_wait(&release));
    pthread_mutex_unlock(&held);
}

/* .begin is how many of its tasks are sure to start while none ends. */
static const struct neighbour {
    rq_fn task;
    unsigned count, begin;
    bool fibers;
} neighbours[] = {
    {block, PAST_THE_THREAD_LIMIT, 64, false},
    {block, PAST_THE_THREAD_LIMIT, 64, true},
    {compute, 4, 2, false},
    {keep_waking, 16, 2, false},
    {keep_waking, 200, 200, true},
    {keep_yielding, 50, 50, true},
    {keep_posting, 8, 8, false},
    {wait_holding_a_pthread_mutex, PAST_THE_THREAD_LIMIT, 64, false},
};

struct canary {
    _Atomic uint64_t due;
    int fd;
    struct gate sang;
};

static void sing(void *arg)
{
    struct canary *canary = arg;
    if (canary->fd)
        EXPECT(rq_read(canary->fd, &(char){0}, 1, RQ_FOREVER), 1);
    uint64_t waited = rq_now() - canary->due;
    longest_canary_wait = waited > longest_canary_wait ? waited : longest_canary_wait;
    gate_open(&canary->sang);
}

/* With due work, a timer, and ready I/O. */
static void try_canaries(rq_queue *queue, struct canary *reader, int to_reader)
{
    for (uint64_t i = 0; i < CANARIES; i++) {
        struct canary canary = {.due = rq_after(RQ_MS(i))};
        MUST(rq_submit(queue, sing, &canary, &(rq_task_opts){.delay_ns = RQ_MS(i)}, NULL));
        gate_wait(&canary.sang);
    }
    reader->due = rq_now();
    CHECK(write(to_reader, "", 1) == 1);
    gate_wait(&reader->sang);
}

void play_canary(unsigned turn)
{
    const struct neighbour *neighbour = &neighbours[turn % COUNT(neighbours)];
    rq_queue *noisy, *quiet;
    int ends[2];
    begun = released = (struct gate){0};
    CHECK(pipe(ends) == 0);
    struct canary reader = {.fd = ends[0]};
    MUST(rq_configure(&(rq_config){.cpus = 2}));
    MUST(rq_wait_group_add(&release, 1));
    MUST(rq_queue_create(&noisy,
                         &(rq_queue_opts){.concurrency = 1000, .fibers = neighbour->fibers}));
    MUST(rq_queue_create(&quiet, &(rq_queue_opts){.concurrency = 2, .fibers = true}));
    MUST(rq_post(quiet, sing, &reader));
    for (unsigned i = 0; i < neighbour->count; i++)
        MUST(rq_post(noisy, neighbour->task, &begun));
    gate_wait_count(&begun, neighbour->begin);

    try_canaries(quiet, &reader, ends[1]);

    gate_open(&released);
    MUST(rq_wait_group_done(&release));
    MUST(rq_queue_drain(noisy, RQ_FOREVER));
    MUST(rq_queue_drain(noisy, RQ_FOREVER)); /* for what its tasks have posted meanwhile */
    MUST(rq_queue_destroy(noisy));
    MUST(rq_queue_destroy(quiet));
    CHECK(close(ends[0]) == 0 && close(ends[1]) == 0);
}

const unsigned neighbour_count = COUNT(neighbours);
