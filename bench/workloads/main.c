/* A driver's command line: `DRIVER ROW [SCALE]` runs one workload and prints
 * "ROW FIGURE UNIT [NAME=FIGURE...]". */
#include "workloads/workloads.h"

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
};

static const struct row *running;

void report_mean(double total, size_t count)
{
    printf("%s %.2f %s\n", running->name, total / (double)count, running->unit);
}

void report_percentile(double figure, struct percentiles all)
{
    printf("%s %.2f %s p50=%.2f p90=%.2f p99=%.2f max=%.2f\n", running->name, figure, running->unit,
           all.p50, all.p90, all.p99, all.max);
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
    event_init(&finished);
    running->run(count ? count : 1);
    return 0;
}
