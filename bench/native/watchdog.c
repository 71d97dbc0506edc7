/* How late the watchdog's callback comes, among 10,000 watched queues. Each limit is measured by
 * itself, because a short one makes the supervisor look more often. The figure is the worst p99 as
 * a percentage of what is promised: 2 ms or 5% of the limit. An early report fails the run. */
#include "workloads/workloads.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <stdlib.h>

#define WATCHED_QUEUES 10000
#define LOAD_TASKS 8 /* as in urgent.c */
#define LOAD_WORK (200 * US)
#define MOST_STUCK_AT_ONCE 40 /* well under the default cap on threads */

static rq_queue *queues[WATCHED_QUEUES];

static struct {
    APART atomic_bool stop;
    struct event stopped;
} load;

static void roam(void *arg)
{
    if (load.stop) {
        event_signal(&load.stopped);
        return;
    }
    compute_for(LOAD_WORK);
    size_t next = (as_number(arg) + LOAD_TASKS) % WATCHED_QUEUES;
    require_ok(rq_post(queues[next], roam, as_arg(next)));
}

/* A task of the load that is preempted passes a short limit too. */
static void ignore_overrun(const rq_overrun *overrun, void *context)
{
    (void)overrun;
    (void)context;
}

struct stuck_task {
    struct event reported;
    _Atomic uint64_t started_at;
    uint64_t submitted_at, reported_at;
    uint64_t elapsed; /* by the report */
};

static void stay_until_reported(void *arg)
{
    struct stuck_task *task = arg;
    task->started_at = now();
    event_wait(&task->reported);
    event_signal(&finished);
}

static void note_report(const rq_overrun *overrun, void *context)
{
    struct stuck_task *task = context;
    task->reported_at = now();
    task->elapsed = overrun->elapsed_ns;
    event_signal(&task->reported);
}

static void run_stuck_tasks(struct stuck_task *tasks, size_t count, uint64_t limit)
{
    uint64_t interval = limit / MOST_STUCK_AT_ONCE + 4 * MS, due = now();
    for (size_t i = 0; i < count; i++) {
        sleep_until(due += interval / 2 + random_below(interval));
        event_init(&tasks[i].reported);
        rq_task_opts opts = {.on_overrun = note_report, .context = &tasks[i]};
        rq_queue *queue = queues[random_below(WATCHED_QUEUES)];
        tasks[i].submitted_at = now();
        require_ok(rq_submit(queue, stay_until_reported, &tasks[i], &opts, NULL));
    }
    for (size_t i = 0; i < count; i++)
        event_wait(&finished);
}

/* A task's limit runs from before its first instruction, and its worker may be preempted in
 * between. So only the submit is sure to come before the start. */
static struct percentiles lateness_of(const struct stuck_task *tasks, size_t count, uint64_t limit)
{
    uint64_t *samples = allocate(count, sizeof *samples);
    for (size_t i = 0; i < count; i++) {
        const struct stuck_task *task = &tasks[i];
        require(task->elapsed >= limit, "a report came %.3f us early",
                (double)(limit - task->elapsed) / US);
        require(task->reported_at >= task->submitted_at + task->elapsed,
                "a report counts time from before its task was submitted");
        uint64_t due = task->started_at + limit;
        samples[i] = task->reported_at > due ? task->reported_at - due : 0;
    }
    struct percentiles lateness = percentiles_of(samples, count);
    free(samples);
    return lateness;
}

static struct percentiles measure_limit(uint64_t limit, size_t count, size_t load_tasks)
{
    rq_queue_opts opts = {
        .concurrency = MOST_STUCK_AT_ONCE, .watchdog_ns = limit, .on_overrun = ignore_overrun};
    for (size_t i = 0; i < WATCHED_QUEUES; i++)
        require_ok(rq_queue_create(&queues[i], &opts));
    load.stop = false;
    for (size_t i = 0; i < load_tasks; i++)
        require_ok(rq_post(queues[i], roam, as_arg(i)));

    struct stuck_task *tasks = allocate(count, sizeof *tasks);
    run_stuck_tasks(tasks, count, limit);

    load.stop = true;
    for (size_t i = 0; i < load_tasks; i++)
        event_wait(&load.stopped);
    for (size_t i = 0; i < WATCHED_QUEUES; i++)
        require_ok(rq_queue_destroy(queues[i]));
    require_ok(rq_shutdown(RQ_FOREVER));
    struct percentiles lateness = lateness_of(tasks, count, limit);
    free(tasks);
    return lateness;
}

static void measure_limits(size_t count, size_t load_tasks)
{
    event_init(&load.stopped);
    double worst = 0;
    for (uint64_t limit = MS; limit <= SEC; limit *= 10) {
        struct percentiles lateness = measure_limit(limit, count, load_tasks);
        add_detail(lateness.p50, "p50_us@%" PRIu64 "ms", limit / MS);
        add_detail(lateness.p99, "p99_us@%" PRIu64 "ms", limit / MS);
        uint64_t margin = limit / 20 > 2 * MS ? limit / 20 : 2 * MS;
        double used = lateness.p99 * US / (double)margin;
        worst = used > worst ? used : worst;
    }
    report_figure(100 * worst);
}

static void run_watchdog_late(size_t count)
{
    measure_limits(count, 0);
}

static void run_watchdog_busy(size_t count)
{
    measure_limits(count, LOAD_TASKS);
}

WORKLOADS = {
    {"watchdog_late", "%margin(p99)", run_watchdog_late, 100},
    {"watchdog_busy", "%margin(p99)", run_watchdog_busy, 100},
};
