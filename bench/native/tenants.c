/* How a parent queue's children share its CPU time, and what that costs. Tenants differ in weight
 * and in the size and number of their tasks, and each counts its own CPU time. */
#include "workloads/workloads.h"

#include <math.h>
#include <stdatomic.h>
#include <stdlib.h>

#define FLOOD_WORK (100 * US)

static struct tenant {
    APART rq_queue *queue;
    int weight;
    uint64_t task_time;
    _Atomic uint64_t used;
} * tenants;

static rq_queue *parent;
static atomic_bool stop;

static void serve(void *arg)
{
    struct tenant *tenant = arg;
    if (stop)
        return;
    uint64_t start = read_clock(CLOCK_THREAD_CPUTIME_ID);
    require_ok(rq_post(tenant->queue, serve, tenant));
    while (read_clock(CLOCK_THREAD_CPUTIME_ID) - start < tenant->task_time)
        continue;
    tenant->used += read_clock(CLOCK_THREAD_CPUTIME_ID) - start;
}

static rq_queue *add_child(int concurrency, int weight)
{
    if (!parent)
        require_ok(rq_queue_create(&parent, &(rq_queue_opts){.concurrency = rq_cpu_budget()}));
    rq_queue *child;
    require_ok(rq_queue_create(
        &child, &(rq_queue_opts){.parent = parent, .concurrency = concurrency, .weight = weight}));
    return child;
}

/* With @p task_time 0, the tasks take from 20 to 500 us. */
static void start_tenants(size_t count, uint64_t task_time)
{
    static const uint64_t times[] = {500 * US, 20 * US, 100 * US};
    static const int weights[] = {100, 300, 200, 400};
    require(!posix_memalign((void **)&tenants, _Alignof(struct tenant), count * sizeof *tenants),
            "no memory");
    for (size_t i = 0; i < count; i++)
        tenants[i] = (struct tenant){.queue = add_child(rq_cpu_budget(), weights[i % 4]),
                                     .weight = weights[i % 4],
                                     .task_time = task_time ? task_time : times[i % 3]};
    require_ok(rq_queue_pause(parent));
    for (size_t i = 0; i < count; i++)
        for (int backlog = (i % 2 ? 2 : 50) * rq_cpu_budget(); backlog > 0; backlog--)
            require_ok(rq_post(tenants[i].queue, serve, &tenants[i]));
    require_ok(rq_queue_resume(parent));
}

static void stop_tenants(size_t count)
{
    stop = true;
    for (size_t i = 0; i < count; i++)
        require_ok(rq_queue_drain(tenants[i].queue, RQ_FOREVER));
}

/* The worst error, in percent, of a tenant's CPU time against its weight's share. */
static void run_tenants(size_t milliseconds)
{
    size_t count = number_in_name();
    start_tenants(count, 0);
    sleep_until(now() + milliseconds * MS);
    stop_tenants(count);
    double used = 0, weight = 0, worst = 0, sum = 0;
    for (size_t i = 0; i < count; i++) {
        used += (double)tenants[i].used;
        weight += tenants[i].weight;
    }
    for (size_t i = 0; i < count; i++) {
        double error = fabs((double)tenants[i].used / (used * tenants[i].weight / weight) - 1);
        worst = fmax(worst, error);
        sum += error;
    }
    add_detail(100 * sum / (double)count, "mean_error");
    add_detail(100 * used / (double)(milliseconds * MS), "cpu_percent");
    report_figure(100 * worst);
}

static void note_start(void *posted_at)
{
    *(uint64_t *)posted_at = now() - *(uint64_t *)posted_at;
    event_signal(&finished);
}

static void run_quiet_tenant(size_t count)
{
    enum {
        FLOODERS = 100
    };
    rq_queue *quiet = add_child(0, 0);
    uint64_t *delays = allocate(count, sizeof *delays);
    start_tenants(FLOODERS, FLOOD_WORK);
    for (size_t i = 0; i < count; i++) {
        sleep_until(now() + MS + random_below(MS));
        delays[i] = now();
        require_ok(rq_post(quiet, note_start, &delays[i]));
        event_wait(&finished);
    }
    stop_tenants(FLOODERS);
    struct percentiles all = percentiles_of(delays, count);
    report_percentile(all.p99, all);
}

static void run_child_serial(size_t count)
{
    rq_queue *child = add_child(0, 0);
    queue_post_and_wait((struct queue *)child, do_nothing, NULL);
    in_order = (struct sequence){.length = count};
    uint64_t start = now();
    for (size_t i = 0; i < count; i++)
        require_ok(rq_post(child, ordered_task, as_arg(i)));
    report_when_finished(start, count);
}

WORKLOADS = {
    {"tenants_2", "%error", run_tenants, 1000},
    {"tenants_1000", "%error", run_tenants, 10000},
    {"quiet_tenant", "us(p99)", run_quiet_tenant, 1000},
    {"child_serial", "ns/task", run_child_serial, 2000000},
};
