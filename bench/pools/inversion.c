/* Urgent requests share a lock and a disk with background work, while the default class keeps every
 * CPU busy. ringq runs them on fibers with an rq_mutex, and hand-made pools with a pthread mutex.
 */
#include "workloads/workloads.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define LOAD_WORK (5 * MS)
#define HELD_WORK (5 * MS)
#define REQUEST_WORK (100 * US)
#define BLOCK ((size_t)4096)
#define CHUNK (64 * BLOCK) /* what the background reads at a time */
#define CHUNKS 32

#ifdef BENCH_FLOOR
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
#define lock() pthread_mutex_lock(&mutex)
#define unlock() pthread_mutex_unlock(&mutex)
#define read_at pread
#define sharing_queue(urgency) queue_create(SERIAL, urgency)
#else
static rq_mutex mutex;
#define lock() require_ok(rq_mutex_lock(&mutex))
#define unlock() require_ok(rq_mutex_unlock(&mutex))
#define read_at(fd, buffer, size, offset) rq_pread(fd, buffer, size, offset, RQ_FOREVER)

static struct queue *sharing_queue(enum urgency urgency)
{
    rq_qos qos = urgency == URGENCY_LOWEST ? RQ_QOS_BACKGROUND : RQ_QOS_USER_INTERACTIVE;
    rq_queue *queue;
    require_ok(rq_queue_create(&queue, &(rq_queue_opts){.qos = qos, .fibers = true}));
    return (struct queue *)queue;
}
#endif

static _Alignas(BLOCK) char chunk[CHUNK], block[BLOCK];
static struct queue *load, *background;
static struct event stopped;
static atomic_bool stop;
static atomic_size_t compactions;
static struct sequence order;
static uint64_t *delays; /* when each request is due; once served, how long it was held up */
static int file;

static void open_file(void)
{
    char path[] = "/var/tmp/bench-inversion-XXXXXX";
    require((file = mkstemp(path)) >= 0 && !unlink(path), "cannot make a file in /var/tmp");
    memset(chunk, 1, CHUNK);
    for (int i = 0; i < CHUNKS; i++)
        require(write(file, chunk, CHUNK) == (ssize_t)CHUNK, "cannot fill the file");
    require(!fdatasync(file), "cannot flush the file");
    add_detail(fcntl(file, F_SETFL, O_DIRECT) == 0, "direct_io");
}

static void repost(struct queue *queue, task_fn fn)
{
    if (stop)
        event_signal(&stopped);
    else
        queue_post(queue, fn, NULL);
}

static void churn(void *unused)
{
    (void)unused;
    compute_for(LOAD_WORK);
    repost(load, churn);
}

static void compact(void *unused)
{
    (void)unused;
    off_t offset = (off_t)(compactions++ % CHUNKS * CHUNK);
    require(read_at(file, chunk, CHUNK, offset) == (ssize_t)CHUNK, "cannot read a chunk");
    lock();
    compute_for(HELD_WORK);
    unlock();
    compute_for(HELD_WORK);
    repost(background, compact);
}

static void serve(void *arg)
{
    size_t number = as_number(arg);
    lock();
    compute_for(REQUEST_WORK);
    unlock();
    off_t offset = (off_t)(number % CHUNKS * CHUNK);
    require(read_at(file, block, BLOCK, offset) == (ssize_t)BLOCK, "cannot read a block");
    delays[number] = now() - delays[number] - REQUEST_WORK;
    if (sequence_step(&order, number))
        event_signal(&finished);
}

static void run_inversion(size_t count)
{
    int load_tasks = 2 * usable_cpus();
    open_file();
    event_init(&stopped);
    delays = allocate(count, sizeof *delays);
    order = (struct sequence){.length = count};
    struct queue *requests = sharing_queue(URGENCY_HIGHEST);
    queue_post_and_wait(requests, do_nothing, NULL);
    load = started_queue(load_tasks, URGENCY_DEFAULT);
    background = sharing_queue(URGENCY_LOWEST);
    for (int i = 0; i < load_tasks; i++)
        queue_post(load, churn, NULL);

    uint64_t due = now();
    for (size_t i = 0; i < count; i++) {
        sleep_until(delays[i] = due += 2 * MS + random_below(2 * MS));
        queue_post(requests, serve, as_arg(i));
        if (i == 0)
            queue_post(background, compact, NULL);
    }
    event_wait(&finished);
    add_detail((double)compactions, "compactions");
    stop = true;
    for (int i = 0; i <= load_tasks; i++)
        event_wait(&stopped);
    struct percentiles all = percentiles_of(delays, count);
    report_percentile(all.p99, all);
}

WORKLOADS = {
    {"inversion", "us(p99)", run_inversion, 1000},
};
