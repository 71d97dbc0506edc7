/* Three-step jobs with state look-up; ../go/jobs.go is the counterpart. One thread submits, and
 * after each submit looks up a job that it submitted a little earlier. */
#include "workloads/workloads.h"

#include <ringq/ringq.h>
#include <stdlib.h>

enum {
    CONCURRENCY = 2,
    CAPACITY = 1024,
    KEPT = 10000,
    LOOK_BACK = 512
};

struct order {
    size_t number, total;
};

static int take(rq_job *job, void *arg)
{
    (void)job;
    struct order *order = arg;
    order->total += order->number;
    return 0;
}

static int cook(rq_job *job, void *arg)
{
    (void)job;
    ((struct order *)arg)->total *= 3;
    return 0;
}

static int deliver(rq_job *job, void *arg)
{
    (void)job;
    ((struct order *)arg)->total += 1;
    return 0;
}

static void check(rq_dispatcher *dispatcher, const struct order *orders, size_t count,
                  size_t forgotten)
{
    rq_dispatcher_stats counts;
    require(!rq_dispatcher_stats_get(dispatcher, &counts) && counts.completed == count,
            "some job did not complete");
    for (size_t i = 0; i < count; i++)
        require(orders[i].total == i * 3 + 1, "job %zu did not run its steps once, in order", i);
    require(!forgotten, "%zu look-ups found no job", forgotten);
}

static void run_jobs(size_t count)
{
    static const rq_job_step steps[] = {{.name = "take", .fn = take},
                                        {.name = "cook", .fn = cook},
                                        {.name = "deliver", .fn = deliver}};
    static rq_job_id recent[LOOK_BACK];
    struct order *orders = allocate(count, sizeof *orders);
    for (size_t i = 0; i < count; i++)
        orders[i].number = i;
    started_queue(CONCURRENCY, URGENCY_DEFAULT);
    rq_dispatcher *dispatcher;
    rq_dispatcher_opts opts = {.concurrency = CONCURRENCY, .capacity = CAPACITY, .keep = KEPT};
    require_ok(rq_dispatcher_create(&dispatcher, &opts));

    size_t forgotten = 0;
    uint64_t start = now();
    for (size_t i = 0; i < count; i++) {
        rq_job_id *slot = &recent[i % LOOK_BACK], earlier = *slot;
        rq_job_opts job = {.steps = steps, .step_count = LENGTH(steps), .arg = &orders[i]};
        require_ok(rq_job_submit_wait(dispatcher, &job, slot, RQ_FOREVER));
        rq_job_status status;
        forgotten += i >= LOOK_BACK && rq_job_status_get(dispatcher, earlier, &status);
    }
    require_ok(rq_dispatcher_drain(dispatcher, RQ_FOREVER));
    uint64_t elapsed = now() - start;

    check(dispatcher, orders, count, forgotten);
    rq_dispatcher_destroy(dispatcher);
    free(orders);
    report_mean((double)elapsed, count);
}

WORKLOADS = {
    {"jobs", "ns/job", run_jobs, 400000},
};
