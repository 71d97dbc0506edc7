/* How long urgent requests are held up beside other work, and what that work loses to them. A
 * request's clock starts when its poster should have woken, so a runtime that starves the poster is
 * charged for it. The load saturates at most eight CPUs: on a larger machine, run under taskset. */
#include "workloads/workloads.h"

#include <stdatomic.h>
#include <stdlib.h>

#define LOAD_TASKS 8
#define LOAD_WORK (5 * MS)
#define LOAD_STEP (100 * US) /* how finely its progress is counted */
#define FLOOD_BATCH 64
#define REQUEST_WORK (200 * US)
#define SETTLING_TIME (100 * MS)
#define REQUESTS_PER_PHASE 100
#define MACHINE_BUSY "the machine is busy: the load got less than half a CPU"

static struct {
    struct lane {
        APART struct queue *queue;
        atomic_size_t steps;
    } lanes[LOAD_TASKS];
    APART atomic_bool stop;
    struct event stopped;
} load;

/* To the next lane, because libdispatch never leaves a serial queue that keeps refilling itself. */
static void repost(const struct lane *from, task_fn fn)
{
    struct lane *lane = &load.lanes[(from - load.lanes + 1) % LOAD_TASKS];
    if (load.stop)
        event_signal(&load.stopped);
    else
        queue_post(lane->queue, fn, lane);
}

static void churn(void *arg)
{
    struct lane *lane = arg;
    for (uint64_t done = 0; done < LOAD_WORK; done += LOAD_STEP) {
        compute_for(LOAD_STEP);
        lane->steps++;
    }
    repost(lane, churn);
}

/* Spends nearly all its time inside the runtime, so that is where it gets preempted: in enqueues,
 * in the timers, and in the allocator behind the timeouts' handles. */
static void flood(void *arg)
{
    struct lane *lane = arg;
    struct timeout *timeouts[FLOOD_BATCH];
    for (size_t i = 0; i < FLOOD_BATCH; i++) {
        timeouts[i] = timeout_arm(lane->queue, DISTANT_US, do_nothing, NULL);
        queue_post(lane->queue, do_nothing, NULL);
        if (i % 8 == 0)
            queue_post_after(lane->queue, 1 + i, do_nothing, NULL);
    }
    for (size_t i = 0; i < FLOOD_BATCH; i++)
        timeout_cancel(timeouts[i]);
    repost(lane, flood);
}

/* The tasks share one queue, or with @p concurrency SERIAL have one each. */
static void start_load(task_fn fn, int concurrency, enum urgency urgency)
{
    event_init(&load.stopped);
    for (size_t i = 0; i < LOAD_TASKS; i++)
        load.lanes[i].queue =
            i && concurrency != SERIAL ? load.lanes[0].queue : started_queue(concurrency, urgency);
    for (size_t i = 0; i < LOAD_TASKS; i++)
        queue_post(load.lanes[i].queue, fn, &load.lanes[i]);
    sleep_until(now() + SETTLING_TIME);
}

static void stop_load(void)
{
    load.stop = true;
    for (size_t i = 0; i < LOAD_TASKS; i++)
        event_wait(&load.stopped);
}

static struct {
    struct sequence order;
    struct queue *queue;
    uint64_t *delays;        /* when each is due; once served, how long it was held up */
    uint64_t *poster_delays; /* the part of that before its poster was awake */
} requests;

static void serve(void *arg)
{
    uint64_t *time = &requests.delays[as_number(arg)];
    compute_for(REQUEST_WORK);
    *time = now() - *time - REQUEST_WORK;
    if (sequence_step(&requests.order, as_number(arg)))
        event_signal(&finished);
}

/* Needs the timers and the allocator, as the flood does. */
static void serve_with_timeout(void *arg)
{
    timeout_cancel(timeout_arm(requests.queue, DISTANT_US, do_nothing, NULL));
    serve(arg);
}

static void prepare_requests(size_t count)
{
    requests.queue = started_queue(SERIAL, URGENCY_HIGHEST);
    requests.delays = allocate(count, sizeof *requests.delays);
    requests.poster_delays = allocate(count, sizeof *requests.poster_delays);
}

static void run_requests(task_fn fn, size_t count)
{
    requests.order = (struct sequence){.length = count};
    uint64_t due = now();
    for (size_t i = 0; i < count; i++) {
        due += MS + random_below(MS);
        requests.delays[i] = due;
        sleep_until(due);
        requests.poster_delays[i] = now() - due;
        queue_post(requests.queue, fn, as_arg(i));
    }
    event_wait(&finished);
}

static struct percentiles measure_delays(task_fn fn, size_t count)
{
    uint64_t start = now(), cpu_start = process_cpu_time();
    run_requests(fn, count);
    bool saturated = process_cpu_time() - cpu_start >= (now() - start) / 2 + count * REQUEST_WORK;
    stop_load();
    if (!saturated)
        skip_row(MACHINE_BUSY);

    uint64_t *after_post = allocate(count, sizeof *after_post);
    for (size_t i = 0; i < count; i++)
        after_post[i] = requests.delays[i] - requests.poster_delays[i];
    add_detail(percentiles_of(requests.poster_delays, count).p99, "poster_p99");
    add_detail(percentiles_of(after_post, count).p99, "after_post_p99");
    free(after_post);
    return percentiles_of(requests.delays, count);
}

static void report_delays(task_fn fn, size_t count)
{
    struct percentiles delays = measure_delays(fn, count);
    report_percentile(delays.p99, delays);
}

static void run_urgent(size_t count)
{
    prepare_requests(count);
    start_load(churn, LOAD_TASKS, URGENCY_LOWEST);
    report_delays(serve, count);
    report_samples(requests.delays, count);
}

static void run_urgent_tail(size_t count)
{
    prepare_requests(count);
    start_load(churn, LOAD_TASKS, URGENCY_LOWEST);
    struct percentiles delays = measure_delays(serve, count);
    report_percentile(delays.p999, delays);
}

static void run_urgent_flood(size_t count)
{
    prepare_requests(count);
    start_load(flood, SERIAL, URGENCY_LOWEST);
    report_delays(serve_with_timeout, count);
}

static void run_urgent_default(size_t count)
{
    prepare_requests(count);
    start_load(churn, LOAD_TASKS, URGENCY_DEFAULT);
    report_delays(serve, count);
}

struct progress {
    uint64_t time, work;
};

static struct progress load_progress(void)
{
    struct progress progress = {.time = now()};
    for (size_t i = 0; i < LOAD_TASKS; i++)
        progress.work += load.lanes[i].steps * LOAD_STEP;
    return progress;
}

static void add_progress_since(struct progress *total, struct progress start)
{
    struct progress end = load_progress();
    total->time += end.time - start.time;
    total->work += end.work - start.work;
}

/* The percentage of the load's throughput that goes neither to it nor to the requests' own work.
 * Phases with and without requests alternate, so that a drift in the machine's speed cancels. */
static void run_urgent_cost(size_t count)
{
    struct progress alone = {0}, beside = {0};
    prepare_requests(REQUESTS_PER_PHASE);
    start_load(churn, LOAD_TASKS, URGENCY_LOWEST);
    for (size_t sent = 0; sent < count; sent += REQUESTS_PER_PHASE) {
        struct progress start = load_progress();
        sleep_until(start.time + REQUESTS_PER_PHASE * MS);
        add_progress_since(&alone, start);

        start = load_progress();
        run_requests(serve, REQUESTS_PER_PHASE);
        add_progress_since(&beside, start);
        beside.work += REQUESTS_PER_PHASE * REQUEST_WORK;
    }
    stop_load();
    double cpus_alone = (double)alone.work / (double)alone.time;
    double cpus_beside = (double)beside.work / (double)beside.time;
    if (cpus_alone < 0.5)
        skip_row(MACHINE_BUSY);
    add_detail(100 * cpus_alone, "cpu_percent_alone");
    report_figure(100 * (1 - cpus_beside / cpus_alone));
}

WORKLOADS = {
    {"urgent", "us(p99)", run_urgent, 1000},
    {"urgent_tail", "us(p99.9)", run_urgent_tail, 5000},
    {"urgent_flood", "us(p99)", run_urgent_flood, 1000},
    {"urgent_default", "us(p99)", run_urgent_default, 1000},
    {"urgent_cost", "%", run_urgent_cost, 1000},
};
