/* Scopes. ../go/scopes.go is the counterpart. */
#include "fibers/fibers.h"
#include "workloads/workloads.h"

#include <stdatomic.h>

static size_t wanted;
static atomic_size_t entered, left;
static uint64_t elapsed;

static void count_if_live(void *count)
{
    *(size_t *)count += !rq_current_is_asked_to_stop();
}

static void use_scopes(void *unused)
{
    (void)unused;
    size_t live = 0;
    uint64_t start = now();
    for (size_t i = 0; i < wanted; i++) {
        rq_scope *scope;
        require_ok(rq_scope_create(&scope, &(rq_scope_opts){.deadline_ns = rq_after(RQ_SEC(60))}));
        require_ok(rq_scope_run(scope, count_if_live, &live));
        require_ok(rq_scope_destroy(scope));
    }
    elapsed = now() - start;
    require(live == wanted, "only %zu scopes were live", live);
    event_signal(&finished);
}

static void run_scope(size_t count)
{
    wanted = count;
    fibers_start(1, use_scopes);
    event_wait(&finished);
    report_mean((double)elapsed, count);
}

static void wait_for_cancel(void *unused)
{
    (void)unused;
    if (++entered == wanted)
        event_signal(&finished);
    require(rq_sleep_until(RQ_FOREVER) == -ECANCELED, "a sleep was not cancelled");
    left++;
}

/* It times the cancel, and the wait until every fiber has returned. */
static void run_scope_cancel(size_t count)
{
    rq_scope *scope;
    rq_queue *queue;
    wanted = count;
    require_ok(rq_scope_create(&scope, NULL));
    require_ok(
        rq_queue_create(&queue, &(rq_queue_opts){.concurrency = (int)count, .fibers = true}));
    for (size_t i = 0; i < count; i++)
        require_ok(rq_submit(queue, wait_for_cancel, NULL, &(rq_task_opts){.scope = scope}, NULL));
    event_wait(&finished);

    uint64_t start = now();
    require_ok(rq_scope_cancel(scope));
    require_ok(rq_scope_wait(scope, RQ_FOREVER));
    elapsed = now() - start;
    require(left == count, "only %zu fibers had returned", (size_t)left);
    report_mean((double)elapsed, count);
}

WORKLOADS = {
    {"scope", "ns/scope", run_scope, 1000000},
    {"scope_cancel_1k", "ns/fiber", run_scope_cancel, 1000},
    {"scope_cancel_10k", "ns/fiber", run_scope_cancel, 10000},
    {"scope_cancel_100k", "ns/fiber", run_scope_cancel, 100000},
};
