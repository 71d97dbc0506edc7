/* What it costs to suspend and resume a task. */
#include "fibers/fibers.h"
#include "workloads/workloads.h"

#include <stdatomic.h>

enum {
    CONTENDERS = 8,
    SLEEPS = 10,
    SLEEP_US = 10000
};

static atomic_size_t unfinished;
static size_t turns_each;
static APART size_t turns_taken;

static void finish(void)
{
    if (atomic_fetch_sub(&unfinished, 1) == 1)
        event_signal(&finished);
}

static void run_fibers(size_t count, task_fn fn)
{
    unfinished = count;
    fibers_start(count, fn);
    event_wait(&finished);
}

static void play(void *side)
{
    fiber_take_turns(as_number(side), turns_each, &turns_taken);
    finish();
}

void run_ping_pong(size_t count)
{
    turns_each = (count + 1) / 2;
    started_queue(SERIAL, URGENCY_DEFAULT);
    uint64_t start = now();
    run_fibers(2, play);
    uint64_t elapsed = now() - start;
    require(turns_taken == 2 * turns_each, "%zu turns were taken", turns_taken);
    report_mean((double)elapsed, turns_taken);
}

static void sleep_repeatedly(void *number)
{
    uint64_t start = now();
    for (int i = 0; i < SLEEPS; i++)
        fiber_sleep(SLEEP_US);
    require(now() - start >= US * SLEEPS * SLEEP_US, "fiber %zu woke early", as_number(number));
    finish();
}

/* Starting the fibers counts, and so does making their stacks. */
void run_sleepers(size_t count)
{
    started_queue(SERIAL, URGENCY_DEFAULT);
    uint64_t start = now(), cpu_start = process_cpu_time();
    run_fibers(count, sleep_repeatedly);
    add_detail((double)(now() - start) / MS, "elapsed_ms");
    report_mean((double)(process_cpu_time() - cpu_start), count * SLEEPS);
}

static APART size_t guarded[2];

static void count_up(void *number)
{
    (void)number;
    fiber_count(turns_each, guarded);
    finish();
}

static void read_mostly(void *number)
{
    require(!fiber_read_mostly(turns_each, guarded), "fiber %zu saw half a write",
            as_number(number));
    finish();
}

static void time_contenders(task_fn fn, size_t count, size_t write_one_in)
{
    turns_each = (count + CONTENDERS - 1) / CONTENDERS;
    started_queue(SERIAL, URGENCY_DEFAULT);
    uint64_t start = now();
    run_fibers(CONTENDERS, fn);
    uint64_t elapsed = now() - start;
    require(guarded[0] == (turns_each + write_one_in - 1) / write_one_in * CONTENDERS,
            "a write was lost");
    report_mean((double)elapsed, turns_each * CONTENDERS);
}

static void run_mutex(size_t count)
{
    time_contenders(count_up, count, 1);
}

static void run_rwlock(size_t count)
{
    time_contenders(read_mostly, count, WRITE_ONE_IN);
}

WORKLOADS = {
    {"mutex", "ns/lock", run_mutex, 4000000},
    {"rwlock", "ns/lock", run_rwlock, 4000000},
};
