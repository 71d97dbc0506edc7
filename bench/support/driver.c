/* A driver's command line: `DRIVER ROW [SCALE]` runs one workload and prints
 * "ROW FIGURE UNIT items=N [NAME=FIGURE...]". With BENCH_UNPRIVILEGED set, it runs as an ordinary
 * user. */
#include "support/driver.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MAX_SCALE 1000

struct event finished;

/* NOLINTNEXTLINE(*-reserved-identifier,cert-dcl*): the linker's names for the section's ends */
extern const struct workload __start_workloads[], __stop_workloads[];

static const struct workload *running;
static size_t items; /* how many tasks, or the like, the run was of */

const char *row_name(void)
{
    return running->name;
}

size_t number_in_name(void)
{
    return strtoul(strrchr(running->name, '_') + 1, NULL, 10);
}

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

void set_items(size_t count)
{
    items = count;
}

void report_figure(double figure)
{
    printf("%s %.2f %s items=%zu%s\n", running->name, figure, running->unit, items, details);
}

void report_samples(const uint64_t *samples, size_t count)
{
    for (size_t i = 0; i < count; i++)
        printf("%.1f%c", (double)samples[i] / US, i + 1 < count ? ' ' : '\n');
}

void report_mean(double total, size_t count)
{
    set_items(count);
    report_figure(total / (double)count);
}

void report_times(struct stopwatch began, size_t count, uint64_t unit_ns)
{
    double elapsed = (double)(now() - began.time) / (double)unit_ns;
    add_detail((double)(process_cpu_time() - began.cpu) / (double)(unit_ns * count), "cpu");
    report_mean(elapsed, count);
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
    for (const struct workload *each = __start_workloads; each < __stop_workloads; each++)
        fprintf(stderr, " %s", each->name);
    fputc('\n', stderr);
    return 2;
}

int main(int argc, char **argv)
{
    if (argc < 2 || argc > 3)
        return usage(argv[0]);
    for (const struct workload *each = __start_workloads; each < __stop_workloads; each++)
        if (strcmp(each->name, argv[1]) == 0)
            running = each;
    if (!running)
        return usage(argv[0]);

    size_t count = (size_t)((double)running->count * (argc == 3 ? parse_scale(argv[2]) : 1));
    if (getenv("BENCH_UNPRIVILEGED"))
        drop_privileges();
    event_init(&finished);
    items = count ? count : 1;
    running->run(items);
    return 0;
}
