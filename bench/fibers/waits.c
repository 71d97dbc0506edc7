/* What it costs to suspend and resume a task. */
#include "fibers/fibers.h"
#include "workloads/workloads.h"

enum {
    SLEEPS = 10,
    SLEEP_US = 10000
};

static size_t turns_each;
static APART size_t turns_taken;

void run_fibers(size_t count, task_fn fn)
{
    expect_tasks(count);
    fibers_start(count, fn);
    event_wait(&finished);
}

static void play(void *side)
{
    fiber_take_turns(as_number(side), turns_each, &turns_taken);
    task_is_done();
}

static void run_ping_pong(size_t count)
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
    task_is_done();
}

/* Starting the fibers counts, and so does making their stacks. */
static void run_sleepers(size_t count)
{
    started_queue(SERIAL, URGENCY_DEFAULT);
    uint64_t start = now(), cpu_start = process_cpu_time();
    run_fibers(count, sleep_repeatedly);
    add_detail((double)(now() - start) / MS, "elapsed_ms");
    report_mean((double)(process_cpu_time() - cpu_start), count * SLEEPS);
}

/* The second burst finds the stacks of the first. */
static void run_sleepers_again(size_t count)
{
    run_fibers(count, sleep_repeatedly);
    run_sleepers(count);
}

WORKLOADS = {
    {"ping_pong", "ns/turn", run_ping_pong, 2000000},
    {"sleepers", "CPU-ns/sleep", run_sleepers, 10000},
    {"sleepers_again", "CPU-ns/sleep", run_sleepers_again, 10000},
};
