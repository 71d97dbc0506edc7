/* libuv's thread pool, with one thread for each CPU. The loop collects the results. */
#include "pools/work.h"

#include <stdio.h>
#include <stdlib.h>
#include <uv.h>

struct request {
    uv_work_t work;
    uint64_t value;
};

static APART uint64_t sum, submitted, total;

static void compute(uv_work_t *work)
{
    struct request *request = (struct request *)work;
    request->value = result_for(request->value);
}

static void collect(uv_work_t *work, int status);

static void submit(struct request *request)
{
    request->value = submitted++;
    require(!uv_queue_work(uv_default_loop(), &request->work, compute, collect),
            "cannot queue work");
}

static void collect(uv_work_t *work, int status)
{
    require(!status, "a request was cancelled");
    sum += ((struct request *)work)->value;
    if (submitted < total)
        submit((struct request *)work);
}

static void run(struct request *requests, size_t in_flight, size_t count)
{
    sum = submitted = 0;
    total = count;
    while (submitted < in_flight && submitted < count)
        submit(&requests[submitted]);
    uv_run(uv_default_loop(), UV_RUN_DEFAULT);
    check_sum(sum, count);
}

static void time_pool(size_t in_flight, size_t count)
{
    char size[16];
    snprintf(size, sizeof size, "%d", usable_cpus());
    setenv("UV_THREADPOOL_SIZE", size, 0);
    struct request *requests = allocate(in_flight, sizeof *requests);
    run(requests, 1, 1);

    uint64_t start = now();
    run(requests, in_flight, count);
    report_mean((double)(now() - start), count);
    free(requests);
}

static void run_batch(size_t count)
{
    time_pool(count, count);
}

static void run_completions(size_t count)
{
    time_pool(IN_FLIGHT, count);
}

WORKLOADS = {
    {"batch", "ns/unit", run_batch, BATCH_UNITS},
    {"completions", "ns/task", run_completions, BATCH_UNITS},
};
