/* What a lock costs when fibers contend for it. */
#include "fibers/fibers.h"
#include "workloads/workloads.h"

#define CONTENDERS 8

static size_t turns_each;
static APART size_t guarded[2];

static void count_up(void *number)
{
    (void)number;
    fiber_count(turns_each, guarded);
    task_is_done();
}

static void read_mostly(void *number)
{
    require(!fiber_read_mostly(turns_each, guarded), "fiber %zu saw half a write",
            as_number(number));
    task_is_done();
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
