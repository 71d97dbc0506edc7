/* servers.h by hand: a timer wheel, and threads that call pread(). Also the work of `pipeline`
 * alone, on as many CPUs as three stages could use. */
#include "servers/servers.h"

#include <stdatomic.h>
#include <unistd.h>

enum {
    SLOTS = 256, /* of TIMER_LEEWAY_NS each, which is more than a period */
    STAGES = 3
};

struct timer {
    struct timer *next;
    uint64_t due; /* since the wheel's start */
    void (*fn)(void *arg);
    void *arg;
};

static struct timer *wheel[SLOTS];

static void arm(struct timer *timer)
{
    struct timer **slot = &wheel[(timer->due / TIMER_LEEWAY_NS + 1) % SLOTS];
    timer->next = *slot;
    *slot = timer;
}

static void turn_wheel(void *arg)
{
    (void)arg;
    for (uint64_t began = now(), tick = 1;; tick++) {
        sleep_until(began + tick * TIMER_LEEWAY_NS);
        for (struct timer *timer; (timer = wheel[tick % SLOTS]);) {
            wheel[tick % SLOTS] = timer->next;
            timer->fn(timer->arg);
            timer->due += TIMER_PERIOD_NS;
            arm(timer);
        }
    }
}

void timers_start(size_t count, void (*fn)(void *number))
{
    struct timer *timers = allocate(count, sizeof *timers);
    for (size_t i = 0; i < count; i++) {
        timers[i] =
            (struct timer){.due = (i + 1) * TIMER_PERIOD_NS / count, .fn = fn, .arg = as_arg(i)};
        arm(&timers[i]);
    }
    pool_post(pool_create(1), turn_wheel, NULL);
}

static int file;
static size_t items;
static _Atomic uint64_t total;

/* Run READERS shares, each of which signals `finished`. */
static void run_shares(int threads, void (*fn)(void *share))
{
    struct pool *pool = pool_create(threads);
    for (size_t i = 0; i < READERS; i++)
        pool_post(pool, fn, as_arg(i));
    for (size_t i = 0; i < READERS; i++)
        event_wait(&finished);
}

static void read_share(void *reader)
{
    _Alignas(BLOCK_BYTES) char block[BLOCK_BYTES];
    for (size_t i = as_number(reader); i < items; i += READERS)
        check_block(i, block, pread(file, block, BLOCK_BYTES, block_offset(i)));
    event_signal(&finished);
}

void read_blocks(int fd, size_t count)
{
    file = fd;
    items = count;
    run_shares(usable_cpus(), read_share);
}

static void work_share(void *arg)
{
    size_t share = as_number(arg);
    total += pipeline_sum(share * items / READERS, (share + 1) * items / READERS);
    event_signal(&finished);
}

static void run_work_alone(size_t count)
{
    uint64_t expected = pipeline_sum(0, items = count);
    struct stopwatch began = stopwatch_start();
    run_shares(usable_cpus() < STAGES ? usable_cpus() : STAGES, work_share);
    require(total == expected, "items were lost or doubled");
    report_times(began, count, 1);
}

WORKLOADS = {{"pipeline", "ns/item", run_work_alone, 1000000}};
