/* The frame of every driver in C or C++. A workload is run once in a process, fails unless its
 * tasks ran as they should, and reports one figure. Its `count` is its size. */
#ifndef BENCH_DRIVER_H
#define BENCH_DRIVER_H

#include "support/support.h"

struct workload {
    const char *name;
    const char *unit;
    void (*run)(size_t count);
    size_t count; /* at scale 1 */
};

/* `WORKLOADS = {...};` offers a file's workloads in every driver that it is linked into. */
#define WORKLOADS \
    static const struct workload offered[] __attribute__((section("workloads"), used, aligned(8)))

const char *row_name(void);

/* What follows the last `_` of the running workload's name: 16 for producers_16. */
size_t number_in_name(void);

/* Have the row's line carry one more figure. Its name has no space or `=`. */
void add_detail(double figure, const char *name_format, ...) __attribute__((format(printf, 2, 3)));

/* Say how many tasks the run was of, where that is neither its size nor a mean's count. */
void set_items(size_t count);

/* Print the row's line: a figure, a mean, or one of @p all with the rest after it. */
void report_figure(double figure);
void report_mean(double total, size_t count);
void report_percentile(double figure, struct percentiles all);

struct stopwatch {
    uint64_t time, cpu;
};

static inline struct stopwatch stopwatch_start(void)
{
    struct stopwatch began = {now(), process_cpu_time()};
    return began;
}

/* Print the time since @p began for each of @p count, in @p unit_ns, with the CPU time as `cpu`. */
void report_times(struct stopwatch began, size_t count, uint64_t unit_ns);

/* After that, a line of @p samples, which are nanoseconds, in microseconds. */
void report_samples(const uint64_t *samples, size_t count);

/* A task's number travels as its argument, so that no row allocates. */
static inline void *as_arg(size_t number)
{
    return (void *)number; /* NOLINT(performance-no-int-to-ptr) */
}

static inline size_t as_number(void *arg)
{
    return (size_t)arg;
}

/* Signalled when the running row's tasks are done. */
extern struct event finished;

#endif
