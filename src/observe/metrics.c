/* metrics.c - a snapshot in Prometheus's text format. */
#include "observe/metrics.h"

#include "base/compiler.h"
#include "base/text.h"
#include "observe/render.h"
#include "observe/wording.h"

#include <inttypes.h>
#include <ringq/clock.h>
#include <string.h>

/* Integers keep the locale's decimal comma out. */
#define SECONDS "%" PRIu64 ".%09" PRIu64
#define SECONDS_OF(ns) (ns) / RQ_SEC(1), (ns) % RQ_SEC(1)

enum unit {
    COUNT,
    TIME,
    TIMES
};

#define ALL_KINDS (~0U)
#define BATCHES (1U << RQ_KIND_BATCH)
#define DISPATCHERS (1U << RQ_KIND_DISPATCHER)

/* Rows with no .help are further series of the row before. */
struct family {
    const char *name, *help;
    size_t offset;
    enum unit unit;
    unsigned kinds;    /* of the queues that have it */
    const char *label; /* with its comma */
};

#define TASKS(name, help, field, unit)                                  \
    {                                                                   \
        name, help, offsetof(rq_task_stats, field), unit, ALL_KINDS, "" \
    }
static const struct family task_families[] = {
    TASKS("tasks_submitted_total", "Tasks, units or jobs accepted.", submitted, COUNT),
    TASKS("tasks_finished_total", "Those that ran to their end, well or not.", finished, COUNT),
    TASKS("tasks_dropped_total", "Those cancelled or expired.", dropped, COUNT),
    TASKS("tasks_refused_total", "Submits that were turned away.", refused, COUNT),
    TASKS("overruns_total", "Times that a task ran past its limit.", overruns, COUNT),
    TASKS("late_starts_total", "Tasks that waited past their limit.", late_starts, COUNT),
    TASKS("tasks_waiting", "Tasks, units or jobs that wait, delayed ones included.", depth, COUNT),
    TASKS("tasks_running", "Those started and not ended.", running, COUNT),
    TASKS("wait_seconds", "From due to started, from a sample.", wait, TIMES),
    TASKS("run_seconds", "From started to ended, from a sample.", run, TIMES),
};

#define CLASS(name, help, field, unit)                           \
    {                                                            \
        name, help, offsetof(rq_class_stats, field), unit, 0, "" \
    }
static const struct family class_families[] = {
    CLASS("oldest_wait_seconds", "A due task has waited at least this long.", oldest_wait_ns, TIME),
    CLASS("cpu_seconds_total", "CPU time of the workers.", cpu_ns, TIME),
    CLASS("run_delay_seconds_total", "Time that workers waited for a CPU.", run_delay_ns, TIME),
    CLASS("spawned_ended_total", "Spawned tasks that have ended.", spawned_ended, COUNT),
};

#define AT(field) offsetof(rq_queue_stats, field)
#define OUTCOME(help, field, kinds)                                                \
    {                                                                              \
        "outcomes_total", help, AT(field), COUNT, kinds, ",outcome=\"" #field "\"" \
    }
static const struct family queue_families[] = {
    {"oldest_wait_seconds", "A due task has waited at least this long.", AT(oldest_wait_ns), TIME,
     ALL_KINDS, ""},
    {"instances", "How many of this name exist.", AT(queue_count), COUNT, ALL_KINDS, ""},
    {"retries_total", "Times that a job's step was set to run again.", AT(retries), COUNT,
     DISPATCHERS, ""},
    OUTCOME("How units and jobs have ended.", completed, BATCHES | DISPATCHERS),
    OUTCOME(NULL, failed, BATCHES | DISPATCHERS),
    OUTCOME(NULL, cancelled, BATCHES | DISPATCHERS),
    OUTCOME(NULL, expired, DISPATCHERS),
};

static void write_heading(FILE *out, const char *name, const char *type, const char *help)
{
    fprintf(out, "# HELP ringq_%s %s\n# TYPE ringq_%s %s\n", name, help, name, type);
}

static void write_histogram(FILE *out, const char *name, const char *labels,
                            const rq_histogram *histogram)
{
    uint64_t so_far = 0;
    for (int i = 0; i < RQ_HISTOGRAM_BUCKETS - 1; i++)
        fprintf(out, "ringq_%s_bucket{%s,le=\"" SECONDS "\"} %" PRIu64 "\n", name, labels,
                SECONDS_OF(rq_histogram_bound(i)), so_far += histogram->buckets[i]);
    uint64_t count = so_far + histogram->buckets[RQ_HISTOGRAM_BUCKETS - 1];
    fprintf(out, "ringq_%s_bucket{%s,le=\"+Inf\"} %" PRIu64 "\n", name, labels, count);
    fprintf(out, "ringq_%s_sum{%s} " SECONDS "\n", name, labels, SECONDS_OF(histogram->sum_ns));
    fprintf(out, "ringq_%s_count{%s} %" PRIu64 "\n", name, labels, count);
}

static void begin_family(FILE *out, const char *name, const struct family *family)
{
    const char *type = family->unit == TIMES    ? "histogram"
                       : strstr(name, "_total") ? "counter"
                                                : "gauge";
    if (family->help)
        write_heading(out, name, type, family->help);
}

static void write_series(FILE *out, const struct family *family, const char *name,
                         const char *labels, const void *figures)
{
    const void *field = (const char *)figures + family->offset;
    const uint64_t *number = field;
    if (family->unit == TIMES)
        write_histogram(out, name, labels, field);
    else if (family->unit == TIME)
        fprintf(out, "ringq_%s{%s} " SECONDS "\n", name, labels, SECONDS_OF(*number));
    else
        fprintf(out, "ringq_%s{%s} %" PRIu64 "\n", name, labels, *number);
}

/* In these two, the family's offset counts from @base. */
static void write_classes(FILE *out, const struct family *family, size_t base,
                          const rq_snapshot *snapshot)
{
    char name[64], labels[64];
    (void)snprintf(name, sizeof name, "class_%s", family->name);
    begin_family(out, name, family);
    for (rq_qos qos = RQ_QOS_BACKGROUND; qos < RQ_QOS_END; qos++) {
        (void)snprintf(labels, sizeof labels, "class=\"%s\"", rq_qos_name(qos));
        write_series(out, family, name, labels, (const char *)snapshot->classes[qos] + base);
    }
}

static void write_totals(FILE *out, const struct family *family, size_t base,
                         const rq_snapshot *snapshot)
{
    struct rq_quoted quoted;
    char name[64], labels[sizeof quoted + 100];
    (void)snprintf(name, sizeof name, "queue_%s", family->name);
    begin_family(out, name, family);
    for (size_t i = 0; i < snapshot->total_count; i++) {
        const rq_queue_stats *total = snapshot->totals[i];
        if ((unsigned)total->kind > RQ_KIND_DISPATCHER || !(family->kinds & 1U << total->kind))
            continue;
        (void)snprintf(labels, sizeof labels, "queue=\"%s\",class=\"%s\",kind=\"%s\"%s",
                       rq_quote_strictly(&quoted, total->name), rq_qos_name(total->qos),
                       rq_kind_name(total->kind), family->label);
        write_series(out, family, name, labels, (const char *)total + base);
    }
}

static void write_workers(FILE *out, const rq_snapshot *snapshot)
{
    static const char *const states[] = {"idle", "parked", "blocked", "busy"};
    write_heading(out, "class_workers", "gauge", "Worker threads.");
    for (rq_qos qos = RQ_QOS_BACKGROUND; qos < RQ_QOS_END; qos++) {
        const rq_class_stats *cls = snapshot->classes[qos];
        int busy = cls->threads - cls->idle - cls->parked - cls->blocked;
        int counts[] = {cls->idle, cls->parked, cls->blocked, rq_max(busy, 0)};
        for (size_t i = 0; i < RQ_COUNT(states); i++)
            fprintf(out, "ringq_class_workers{class=\"%s\",state=\"%s\"} %d\n", rq_qos_name(qos),
                    states[i], counts[i]);
    }
}

static void write_wakeups(FILE *out, const char *threads, rq_wakeups wakeups)
{
    fprintf(out,
            "ringq_wakeups_total{threads=\"%s\",cause=\"doorbell\"} %" PRIu64 "\n"
            "ringq_wakeups_total{threads=\"%s\",cause=\"timeout\"} %" PRIu64 "\n",
            threads, wakeups.doorbells, threads, wakeups.timeouts);
}

void rq_metrics_write(FILE *out, const rq_snapshot *snapshot)
{
    for (size_t i = 0; i < RQ_COUNT(task_families); i++) {
        write_classes(out, &task_families[i], offsetof(rq_class_stats, tasks), snapshot);
        write_totals(out, &task_families[i], offsetof(rq_queue_stats, tasks), snapshot);
    }
    for (size_t i = 0; i < RQ_COUNT(queue_families); i++)
        write_totals(out, &queue_families[i], 0, snapshot);
    for (size_t i = 0; i < RQ_COUNT(class_families); i++)
        write_classes(out, &class_families[i], 0, snapshot);
    write_workers(out, snapshot);
    write_heading(out, "wakeups_total", "counter",
                  "What woke a class's workers or the supervisor.");
    for (rq_qos qos = RQ_QOS_BACKGROUND; qos < RQ_QOS_END; qos++)
        write_wakeups(out, rq_qos_name(qos), snapshot->classes[qos]->wakeups);
    write_wakeups(out, "supervisor", snapshot->supervisor_wakeups);
    write_heading(out, "tasks_overdue", "gauge", "Tasks that are past a limit now.");
    fprintf(out, "ringq_tasks_overdue %" PRIu64 "\n", snapshot->overdue);
}

int rq_metrics_text(char **text)
{
    return rq_render(text, rq_metrics_write);
}
