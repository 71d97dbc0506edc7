/* Batches: what a unit costs, and how well short units use all the CPUs. */
#include "pools/work.h"
#include "workloads/workloads.h"

#include <ringq/ringq.h>
#include <sys/wait.h>
#include <unistd.h>

#define ISOLATED_UNITS 20000

static uint64_t scaling_unit_ns = 10 * US;
static bool isolate;
static APART uint64_t sum;

static int tiny_unit(rq_unit *unit, void *args)
{
    uint64_t result = result_for(*(uint64_t *)args);
    return rq_unit_set_result(unit, &result, sizeof result);
}

static int short_unit(rq_unit *unit, void *args)
{
    compute_for(scaling_unit_ns);
    return tiny_unit(unit, args);
}

static bool collect(rq_batch *batch, const rq_unit_outcome *outcome, void *context)
{
    (void)batch, (void)context;
    sum += *(const uint64_t *)outcome->result;
    return true;
}

static uint64_t time_batch(rq_unit_fn fn, size_t count)
{
    uint64_t start = now();
    rq_batch *batch;
    sum = 0;
    require_ok(rq_batch_create(&batch, &(rq_batch_opts){.on_done = collect, .isolate = isolate}));
    for (uint64_t i = 0; i < count; i++)
        require_ok(rq_batch_add(batch, fn, &i, sizeof i, NULL));
    require_ok(rq_batch_wait(batch, RQ_FOREVER));
    require_ok(rq_batch_destroy(batch));
    uint64_t elapsed = now() - start;
    check_sum(sum, count);
    return elapsed;
}

/* Starting the threads is no part of a row. */
static void start_workers(void)
{
    if (isolate)
        require_ok(rq_isolation_start());
    time_batch(short_unit, 200 * (size_t)rq_cpu_budget());
}

static void run_batch(size_t count)
{
    start_workers();
    report_mean((double)time_batch(tiny_unit, count), count);
}

/* The same batch in a process that has one CPU for everything, its adder and waiter included. */
static uint64_t time_on_one_cpu(size_t count)
{
    uint64_t elapsed = 0;
    int answer[2];
    require(!pipe(answer), "pipe: %m");
    pid_t child = fork();
    require(child >= 0, "fork: %m");
    if (child == 0) {
        keep_one_cpu();
        start_workers();
        elapsed = time_batch(short_unit, count);
        _exit(write(answer[1], &elapsed, sizeof elapsed) < 0);
    }
    close(answer[1]);
    require(read(answer[0], &elapsed, sizeof elapsed) > 0, "the run on one CPU failed");
    waitpid(child, NULL, 0);
    return elapsed;
}

static double percent_lost(uint64_t on_one_cpu, uint64_t on_all)
{
    return 100 * (1 - (double)on_one_cpu / rq_cpu_budget() / (double)on_all);
}

static void run_batch_scaling(size_t count)
{
    uint64_t start = now();
    for (size_t i = 0; i < count; i++)
        compute_for(scaling_unit_ns);
    uint64_t plain_loop = now() - start, on_one_cpu = time_on_one_cpu(count);

    start_workers();
    uint64_t on_all = time_batch(short_unit, count);
    add_detail(percent_lost(plain_loop, on_all), "against_plain_loop");
    report_figure(percent_lost(on_one_cpu, on_all));
}

static void run_isolated(size_t count)
{
    isolate = true;
    run_batch(count);
}

static void run_isolated_round_trip(size_t count)
{
    isolate = true;
    start_workers();
    uint64_t start = now();
    rq_batch *batch;
    sum = 0;
    require_ok(rq_batch_create(&batch, &(rq_batch_opts){.on_done = collect, .isolate = true}));
    for (uint64_t i = 0; i < count; i++) {
        require_ok(rq_batch_add(batch, tiny_unit, &i, sizeof i, NULL));
        require_ok(rq_batch_wait(batch, RQ_FOREVER));
    }
    require_ok(rq_batch_destroy(batch));
    check_sum(sum, count);
    report_mean((double)(now() - start), count);
}

static void run_isolated_scaling(size_t count)
{
    isolate = true;
    scaling_unit_ns = MS;
    run_batch_scaling(count);
}

WORKLOADS = {
    {"batch", "ns/unit", run_batch, BATCH_UNITS},
    {"batch_scaling", "%lost", run_batch_scaling, 20000},
    {"isolated", "ns/unit", run_isolated, ISOLATED_UNITS},
    {"isolated_round_trip", "ns/unit", run_isolated_round_trip, ISOLATED_UNITS},
    {"isolated_scaling", "%lost", run_isolated_scaling, 1000},
};
