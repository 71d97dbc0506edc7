/* bench-blocking: calls that block for 50 us to 100 ms, at concurrency 2 to 1,000, in a queue and
 * in a plain pool of as many threads. Beside the queue, it times the start of another's tasks. */
#include "hand/pool.h"
#include "support/driver.h"

#include <ringq/ringq.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

/* The plain pool has its threads from the start. The longest calls all end at multiples of 100 ms,
 * so the count begins and ends between two of those. */
#define WARM_UP_NS RQ_MS(550)
#define MEASURE_NS RQ_MS(300)

enum {
    WIDEST = 1000,
    MOST_PROBES = 512
};

static unsigned call_us;
static atomic_long calls;
static atomic_bool is_over;

static void call(void)
{
    usleep(call_us);
    atomic_fetch_add_explicit(&calls, 1, memory_order_relaxed);
}

static void call_in_pool(void *pool)
{
    call();
    pool_post(pool, call_in_pool, pool);
}

static void call_and_post_again(void *queue)
{
    if (is_over)
        return;
    call();
    require(rq_post(queue, call_and_post_again, queue) == 0 || is_over, "%s", rq_last_error());
}

static void note_wait(void *time)
{
    *(uint64_t *)time = rq_now() - *(uint64_t *)time;
}

static int by_size(const void *a, const void *b)
{
    uint64_t left = *(const uint64_t *)a, right = *(const uint64_t *)b;
    return (left > right) - (left < right);
}

/* Return: calls a second. Unless @other is NULL, probe it every millisecond meanwhile. */
static double measure(rq_queue *other, uint64_t *p99_ns)
{
    static uint64_t waits[MOST_PROBES];
    size_t probes = 0;
    rq_sleep(WARM_UP_NS);
    long before = calls;
    uint64_t start = rq_now();
    for (; rq_now() - start < MEASURE_NS && probes < MOST_PROBES; probes++) {
        waits[probes] = rq_now();
        require(!other || rq_post(other, note_wait, &waits[probes]) == 0, "%s", rq_last_error());
        usleep(1000);
    }
    double rate = (double)(calls - before) * 1e9 / (double)(rq_now() - start);
    is_over = true;
    if (other) {
        require(rq_queue_drain(other, RQ_FOREVER) == 0, "%s", rq_last_error());
        qsort(waits, probes, sizeof *waits, by_size);
        *p99_ns = waits[probes * 99 / 100];
    }
    return rate;
}

/* The pool's threads never end, so it gets a process of its own. */
static double in_pool(int concurrency)
{
    double rate = 0;
    int ends[2];
    require(pipe(ends) == 0, "no pipe");
    pid_t child = fork();
    if (child == 0) {
        struct pool *pool = pool_create(concurrency);
        for (int i = 0; i < 2 * concurrency; i++)
            pool_post(pool, call_in_pool, pool);
        rate = measure(NULL, NULL);
        _exit(write(ends[1], &rate, sizeof rate) != sizeof rate);
    }
    close(ends[1]);
    require(read(ends[0], &rate, sizeof rate) == sizeof rate, "the plain pool has failed");
    close(ends[0]);
    waitpid(child, NULL, 0);
    return rate;
}

static double in_queue(int concurrency, uint64_t *p99_ns)
{
    rq_queue *queue, *other;
    is_over = false;
    require(rq_configure(&(rq_config){.max_threads = concurrency + 1}) == 0 &&
                rq_queue_create(&queue, &(rq_queue_opts){.concurrency = concurrency}) == 0 &&
                rq_queue_create(&other, NULL) == 0,
            "%s", rq_last_error());
    for (int i = 0; i < 2 * concurrency; i++)
        require(rq_post(queue, call_and_post_again, queue) == 0, "%s", rq_last_error());
    double rate = measure(other, p99_ns);
    require(rq_queue_destroy(queue) == 0 && rq_queue_destroy(other) == 0 &&
                rq_stop(RQ_FOREVER) == 0,
            "%s", rq_last_error());
    return rate;
}

static void compare(unsigned time_us, int concurrency)
{
    uint64_t p99_ns = 0;
    call_us = time_us;
    double plain = in_pool(concurrency), own = in_queue(concurrency, &p99_ns);
    printf("| %u | %d | %.0f | %.0f | %.2f | %.1f |\n", time_us, concurrency, own, plain,
           own / plain, (double)p99_ns / 1e6);
    (void)fflush(stdout);
}

int main(int argc, char **argv)
{
    static const unsigned times_us[] = {50, 1000, 10000, 100000};
    static const int widths[] = {2, 32, 200, WIDEST};
    long time_us = argc == 3 ? strtol(argv[1], NULL, 10) : 0;
    long width = argc == 3 ? strtol(argv[2], NULL, 10) : 0;
    require(argc == 1 || (time_us > 0 && time_us <= 100000 && width > 0 && width <= WIDEST),
            "usage: bench-blocking [MICROSECONDS(1-100000) CONCURRENCY(1-1000)]");
    puts("| Call, us | Concurrency | ringq, calls/s | Pool | Ratio | Other queue's p99, ms |\n"
         "|--:|--:|--:|--:|--:|--:|");
    if (argc == 3) {
        compare((unsigned)time_us, (int)width);
        return 0;
    }
    for (size_t i = 0; i < sizeof times_us / sizeof *times_us; i++)
        for (size_t j = 0; j < sizeof widths / sizeof *widths; j++)
            compare(times_us[i], widths[j]);
    return 0;
}
