/* An event loop hands out tiny tasks and collects their results, with a fixed number in flight.
 * ../pools/libuv.c is the counterpart. */
#include "pools/work.h"
#include "workloads/workloads.h"

#include <poll.h>

static uint64_t values[IN_FLIGHT];

static void compute(void *value)
{
    *(uint64_t *)value = result_for(*(uint64_t *)value);
}

static void run_completions(size_t count)
{
    rq_queue *queue = (rq_queue *)started_queue(usable_cpus(), URGENCY_DEFAULT);
    rq_task_opts opts = {0};
    require_ok(rq_completions_create(&opts.completions));
    struct pollfd readable = {.fd = rq_completions_fd(opts.completions), .events = POLLIN};

    uint64_t start = now(), sum = 0;
    size_t submitted = 0;
    for (; submitted < count && submitted < IN_FLIGHT; submitted++) {
        values[submitted] = submitted;
        require_ok(rq_submit(queue, compute, &values[submitted], &opts, NULL));
    }
    for (size_t collected = 0; collected < count;) {
        rq_completion done[IN_FLIGHT];
        require(poll(&readable, 1, -1) == 1, "poll: %m");
        int taken = rq_completions_collect(opts.completions, done, IN_FLIGHT);
        for (int i = 0; i < taken; i++, collected++) {
            uint64_t *value = done[i].arg;
            sum += *value;
            if (submitted < count) {
                *value = submitted++;
                require_ok(rq_submit(queue, compute, value, &opts, NULL));
            }
        }
    }
    uint64_t elapsed = now() - start;
    check_sum(sum, count);
    report_mean((double)elapsed, count);
}

WORKLOADS = {{"completions", "ns/task", run_completions, BATCH_UNITS}};
