/* Tasks that come at a steady rate, block, or run long. ../go/load.go and ../tokio/src/load.rs are
 * the counterparts. The CPU time includes that of the thread that posts. */
#include "servers/servers.h"

#include <stdatomic.h>

enum {
    BLOCKING_CONCURRENCY = 32
};

#define HOG_NS (20 * MS)

static atomic_size_t tasks_left;

static void count_task(void *arg)
{
    (void)arg;
    if (--tasks_left == 0)
        event_signal(&finished);
}

static struct pool *started_pool(int threads)
{
    struct pool *pool = pool_create(threads);
    tasks_left = 1;
    pool_post(pool, count_task, NULL);
    event_wait(&finished);
    return pool;
}

static void run_rate(size_t milliseconds)
{
    size_t rate = number_in_name() * 1000, count = rate * milliseconds / 1000;
    struct pool *pool = started_pool(usable_cpus());
    tasks_left = count;
    struct stopwatch began = stopwatch_start();
    for (size_t i = 0; i < count; i++) {
        uint64_t due = began.time + i * SEC / rate;
        if (now() < due)
            sleep_until(due);
        pool_post(pool, count_task, NULL);
    }
    event_wait(&finished);
    report_mean((double)(process_cpu_time() - began.cpu) / US, count);
}

static atomic_size_t *calls;

static void count_call(void *number)
{
    atomic_fetch_add_explicit(&calls[as_number(number)], 1, memory_order_relaxed);
}

/* Wait until every timer has had @p least calls. Return: the calls of all. */
static size_t await_calls(size_t timers, size_t least, uint64_t started)
{
    size_t total = 0;
    for (size_t i = 0; i < timers; i++)
        while (calls[i] < least)
            sleep_until(now() + 10 * MS);
    for (size_t i = 0; i < timers; i++) {
        size_t made = calls[i];
        require(made <= (now() - started) / TIMER_PERIOD_NS + 1, "timer %zu ran too often", i);
        total += made;
    }
    return total;
}

static void run_timers(size_t periods)
{
    size_t timers = number_in_name() * 1000 / (SEC / TIMER_PERIOD_NS);
    calls = allocate(timers, sizeof *calls);
    uint64_t started = now();
    timers_start(timers, count_call);
    size_t before = await_calls(timers, 1, started), after = 0;
    struct stopwatch began = stopwatch_start();
    sleep_until(began.time + periods * TIMER_PERIOD_NS);
    uint64_t cpu = process_cpu_time() - began.cpu, elapsed = now() - began.time;
    for (size_t i = 0; i < timers; i++)
        after += calls[i];
    await_calls(timers, periods + 1, started);
    add_detail((double)(after - before) * SEC / (double)elapsed, "calls/s");
    report_mean((double)cpu / US, after > before ? after - before : 1);
}

static void block(void *arg)
{
    sleep_until(now() + MS);
    count_task(arg);
}

static void run_blocking(size_t count)
{
    struct pool *pool = started_pool(BLOCKING_CONCURRENCY);
    tasks_left = count;
    struct stopwatch began = stopwatch_start();
    for (size_t i = 0; i < count; i++)
        pool_post(pool, block, NULL);
    event_wait(&finished);
    require((now() - began.time) * BLOCKING_CONCURRENCY >= count * MS, "too many ran at once");
    report_times(began, count, US);
}

static struct pool *hogs;
static uint64_t *delays; /* each holds when its request was due, until it runs */

static void hog(void *arg)
{
    compute_for(HOG_NS);
    if (tasks_left)
        pool_post(hogs, hog, arg);
}

static void answer(void *number)
{
    delays[as_number(number)] = now() - delays[as_number(number)];
    count_task(NULL);
}

static void run_hogs(size_t count)
{
    struct pool *requests = started_pool(1);
    hogs = started_pool(usable_cpus());
    delays = allocate(count, sizeof *delays);
    tasks_left = count;
    for (int i = usable_cpus(); i > 0; i--)
        pool_post(hogs, hog, NULL);
    struct stopwatch began = stopwatch_start();
    for (size_t i = 0; i < count; i++) {
        delays[i] = began.time + (i + 1) * MS;
        sleep_until(delays[i]);
        pool_post(requests, answer, as_arg(i));
    }
    event_wait(&finished);
    add_detail((double)(process_cpu_time() - began.cpu) / US / (double)count, "cpu");
    struct percentiles all = percentiles_of(delays, count);
    report_percentile(all.p99, all);
}

WORKLOADS = {
    {"rate_5k", "CPU-us/task", run_rate, 1000},
    {"rate_20k", "CPU-us/task", run_rate, 1000},
    {"rate_100k", "CPU-us/task", run_rate, 1000},
    {"timers_5k", "CPU-us/call", run_timers, 10},
    {"timers_100k", "CPU-us/call", run_timers, 10},
    {"blocking", "us/call", run_blocking, 20000},
    {"hogs", "us(p99)", run_hogs, 1500},
};
