/* bench-blocking: calls that block for 50 us to 100 ms, at concurrency 2 to 1,000, in a queue and
 * on as many plain threads. Beside the queue, it times the start of another queue's tasks. */
#include "support/driver.h"

#include <pthread.h>
#include <ringq/ringq.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define WARM_UP_NS RQ_MS(150)
#define MEASURE_NS RQ_MS(300)

enum {
    WIDEST = 1000,
    MOST_PROBES = 512
};

static unsigned call_us;
static atomic_long calls;
static atomic_bool is_over;
static pthread_barrier_t all_started; /* or the first threads would keep the rest from starting */

static void call(void)
{
    usleep(call_us);
    atomic_fetch_add_explicit(&calls, 1, memory_order_relaxed);
}

static void *call_until_over(void *unused)
{
    pthread_barrier_wait(&all_started);
    while (!is_over)
        call();
    return unused;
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

static double on_threads(int concurrency)
{
    static pthread_t threads[WIDEST];
    is_over = false;
    pthread_barrier_init(&all_started, NULL, (unsigned)concurrency + 1);
    for (int i = 0; i < concurrency; i++)
        require(pthread_create(&threads[i], NULL, call_until_over, NULL) == 0, "no thread");
    pthread_barrier_wait(&all_started);
    double rate = measure(NULL, NULL);
    for (int i = 0; i < concurrency; i++)
        pthread_join(threads[i], NULL);
    pthread_barrier_destroy(&all_started);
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
    double plain = on_threads(concurrency), own = in_queue(concurrency, &p99_ns);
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
    puts("| Call, us | Concurrency | ringq, calls/s | Threads | Ratio | Other queue's p99, ms |\n"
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
