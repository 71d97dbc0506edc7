/* A driver's command line: `DRIVER ROW [SCALE]` runs one workload and prints
 * "ROW FIGURE UNIT [NAME=FIGURE...]". With BENCH_UNPRIVILEGED set, it runs as an ordinary user. */
#include "workloads/workloads.h"

#ifdef BENCH_FIBERS
#include "fibers/fibers.h"
#endif
#ifdef BENCH_NATIVE
#include "echo/echo.h"
#include "native/native.h"
#endif

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MAX_SCALE 1000

static const struct row {
    const char *name;
    const char *unit;
    void (*run)(size_t count);
    size_t count; /* at scale 1 */
} rows[] = {
    {"serial", "ns/task", run_serial, 400000},
    {"producers", "ns/task", run_producers, 400000},
    {"many_queues", "ns/task", run_many_queues, 400000},
    {"concurrent", "ns/task", run_concurrent, 400000},
    {"hops", "ns/task", run_hops, 400000},
    {"round_trip", "ns", run_round_trip, 10000},
    {"idle_wake", "us(p50)", run_idle_wake, 500},
    {"trickle_cpu", "us/task", run_trickle_cpu, 500},
    {"late_sparse", "us(p50)", run_late_sparse, 500},
    {"late_dense", "us(p99)", run_late_dense, 100000},
    {"cancel", "ns/pair", run_cancel, 20000},
    {"task_bytes", "bytes", run_task_bytes, 400000},
    {"queue_bytes", "bytes", run_queue_bytes, 20000},
    {"urgent", "us(p99)", run_urgent, 1000},
    {"urgent_flood", "us(p99)", run_urgent_flood, 1000},
    {"urgent_default", "us(p99)", run_urgent_default, 1000},
    {"urgent_cost", "%", run_urgent_cost, 1000},
    {"blocked", "ms", run_blocked, 16},
#ifdef BENCH_FIBERS
    {"ping_pong", "ns/turn", run_ping_pong, 2000000},
    {"sleepers", "CPU-ns/sleep", run_sleepers, 10000},
#endif
#ifdef BENCH_NATIVE
    {"jobs", "ns/job", run_jobs, 400000},
    {"echo_1", "", run_echo_1, 1000},
    {"echo_64", "", run_echo_64, 1000},
    {"echo_1000", "", run_echo_1000, 1000},
    {"watchdog_late", "%margin(p99)", run_watchdog_late, 100},
    {"watchdog_busy", "%margin(p99)", run_watchdog_busy, 100},
    {"batch", "ns/unit", run_batch, BATCH_UNITS},
    {"batch_scaling", "%lost", run_batch_scaling, 20000},
    {"shares", "%error", run_shares, 1000},
    {"shares_cgroup", "%error", run_shares_cgroup, 1000},
#endif
};

static const struct row *running;

static char details[1024];

void add_detail(double figure, const char *name_format, ...)
{
    char name[64];
    va_list arguments;
    va_start(arguments, name_format);
    vsnprintf(name, sizeof name, name_format, arguments);
    va_end(arguments);
    size_t used = strlen(details), room = sizeof details - used;
    require((size_t)snprintf(details + used, room, " %s=%.2f", name, figure) < room,
            "too many details");
}

void report_figure(double figure)
{
    printf("%s %.2f %s%s\n", running->name, figure, running->unit, details);
}

void report_mean(double total, size_t count)
{
    report_figure(total / (double)count);
}

void report_percentile(double figure, struct percentiles all)
{
    add_detail(all.p50, "p50");
    add_detail(all.p90, "p90");
    add_detail(all.p99, "p99");
    add_detail(all.p999, "p99.9");
    add_detail(all.max, "max");
    report_figure(figure);
}

static double parse_scale(const char *text)
{
    char *end;
    double scale = strtod(text, &end);
    require(!*end && scale > 0 && scale <= MAX_SCALE,
            "SCALE must be a number above 0 and at most %d, not \"%s\"", MAX_SCALE, text);
    return scale;
}

static int usage(const char *program)
{
    fprintf(stderr, "usage: %s ROW [SCALE]\nROW is one of:", program);
    for (size_t i = 0; i < LENGTH(rows); i++)
        fprintf(stderr, " %s", rows[i].name);
    fputc('\n', stderr);
    return 2;
}

int main(int argc, char **argv)
{
    if (argc < 2 || argc > 3)
        return usage(argv[0]);
    for (size_t i = 0; i < LENGTH(rows); i++)
        if (strcmp(rows[i].name, argv[1]) == 0)
            running = &rows[i];
    if (!running)
        return usage(argv[0]);

    size_t count = (size_t)((double)running->count * (argc == 3 ? parse_scale(argv[2]) : 1));
    if (getenv("BENCH_UNPRIVILEGED"))
        drop_privileges();
    event_init(&finished);
    running->run(count ? count : 1);
    return 0;
}
