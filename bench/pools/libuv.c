/* libuv's thread pool, with one thread for each CPU. The loop collects the results. */
#include "pools/work.h"

#include <stdio.h>
#include <stdlib.h>
#include <uv.h>

struct request {
    uv_work_t work;
    uint64_t value;
};

static APART uint64_t sum;

static void compute(uv_work_t *work)
{
    struct request *request = (struct request *)work;
    request->value = result_for(request->value);
}

static void collect(uv_work_t *work, int status)
{
    require(!status, "a request was cancelled");
    sum += ((struct request *)work)->value;
}

static void run(struct request *requests, size_t count)
{
    uv_loop_t *loop = uv_default_loop();
    sum = 0;
    for (size_t i = 0; i < count; i++) {
        requests[i].value = i;
        require(!uv_queue_work(loop, &requests[i].work, compute, collect), "cannot queue work");
    }
    uv_run(loop, UV_RUN_DEFAULT);
    check_sum(sum, count);
}

uint64_t time_pool(size_t count, int threads)
{
    char size[16];
    snprintf(size, sizeof size, "%d", threads);
    setenv("UV_THREADPOOL_SIZE", size, 0);
    struct request *requests = allocate(count, sizeof *requests);
    run(requests, 1);

    uint64_t start = now();
    run(requests, count);
    uint64_t elapsed = now() - start;
    free(requests);
    return elapsed;
}
