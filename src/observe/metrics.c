/* metrics.c - a snapshot in Prometheus's text format. */
#include "base/compiler.h"
#include "base/text.h"
#include "observe/render.h"

#include <inttypes.h>
#include <ringq/clock.h>
#include <string.h>

/* Integers keep the locale's decimal comma out. */
#define SECONDS "%" PRIu64 ".%09" PRIu64
#define SECONDS_OF(ns) (ns) / RQ_SEC(1), (ns) % RQ_SEC(1)

struct family {
    const char *name, *type, *help;
    size_t offset;
};

#define AT(field) offsetof(rq_task_stats, field)
static const struct family task_families[] = {
    {"tasks_submitted_total", "counter", "Tasks accepted.", AT(submitted)},
    {"tasks_finished_total", "counter", "Tasks that ran to their end.", AT(finished)},
    {"tasks_dropped_total", "counter", "Tasks cancelled or expired.", AT(dropped)},
    {"tasks_refused_total", "counter", "Submits that were turned away.", AT(refused)},
    {"overruns_total", "counter", "Times that a task ran past its limit.", AT(overruns)},
    {"late_starts_total", "counter", "Tasks that waited past their limit.", AT(late_starts)},
    {"tasks_waiting", "gauge", "Tasks not yet started, delayed ones included.", AT(depth)},
    {"tasks_running", "gauge", "Tasks started and not ended.", AT(running)},
    {"wait_seconds", "histogram", "From due to started, of a sample of tasks.", AT(wait)},
    {"run_seconds", "histogram", "From started to ended, of a sample of tasks.", AT(run)},
};

static void write_heading(FILE *out, const char *name, const char *type, const char *help)
{
    fprintf(out, "# HELP ringq_%s %s\n# TYPE ringq_%s %s\n", name, help, name, type);
}

static void write_histogram(FILE *out, const char *name, const char *labels,
                            const rq_histogram *histogram)
{
    uint64_t count = 0;
    for (int i = 0; i < RQ_HISTOGRAM_BUCKETS; i++)
        count += histogram->buckets[i];
    if (!count) /* thousands of idle queues would be mostly this */
        return;
    uint64_t so_far = 0;
    for (int i = 0; i < RQ_HISTOGRAM_BUCKETS - 1; i++)
        fprintf(out, "ringq_%s_bucket{%s,le=\"" SECONDS "\"} %" PRIu64 "\n", name, labels,
                SECONDS_OF(rq_histogram_bound(i)), so_far += histogram->buckets[i]);
    fprintf(out, "ringq_%s_bucket{%s,le=\"+Inf\"} %" PRIu64 "\n", name, labels, count);
    fprintf(out, "ringq_%s_sum{%s} " SECONDS "\n", name, labels, SECONDS_OF(histogram->sum_ns));
    fprintf(out, "ringq_%s_count{%s} %" PRIu64 "\n", name, labels, count);
}

static void write_series(FILE *out, const struct family *family, const char *name,
                         const char *labels, const rq_task_stats *tasks)
{
    const void *field = (const char *)tasks + family->offset;
    if (!strcmp(family->type, "histogram"))
        write_histogram(out, name, labels, field);
    else
        fprintf(out, "ringq_%s{%s} %" PRIu64 "\n", name, labels, *(const uint64_t *)field);
}

static void write_task_family(FILE *out, const struct family *family, const rq_snapshot *snapshot)
{
    struct rq_quoted quoted;
    char name[64], labels[sizeof quoted + 80];
    (void)snprintf(name, sizeof name, "class_%s", family->name);
    write_heading(out, name, family->type, family->help);
    for (rq_qos qos = RQ_QOS_BACKGROUND; qos < RQ_QOS_END; qos++) {
        (void)snprintf(labels, sizeof labels, "class=\"%s\"", rq_qos_name(qos));
        write_series(out, family, name, labels, &snapshot->classes[qos]->tasks);
    }
    (void)snprintf(name, sizeof name, "queue_%s", family->name);
    write_heading(out, name, family->type, family->help);
    for (size_t i = 0; i < snapshot->queue_count; i++) {
        const rq_queue_stats *queue = snapshot->queues[i];
        (void)snprintf(labels, sizeof labels, "queue=\"%s\",id=\"%" PRIu64 "\",class=\"%s\"",
                       rq_quote_strictly(&quoted, queue->name), queue->id, rq_qos_name(queue->qos));
        write_series(out, family, name, labels, &queue->tasks);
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

static void write_metrics(FILE *out, const rq_snapshot *snapshot)
{
    for (size_t i = 0; i < RQ_COUNT(task_families); i++)
        write_task_family(out, &task_families[i], snapshot);
    write_workers(out, snapshot);
    write_heading(out, "class_spawned_ended_total", "counter", "Spawned tasks that have ended.");
    for (rq_qos qos = RQ_QOS_BACKGROUND; qos < RQ_QOS_END; qos++)
        fprintf(out, "ringq_class_spawned_ended_total{class=\"%s\"} %" PRIu64 "\n",
                rq_qos_name(qos), snapshot->classes[qos]->spawned_ended);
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
    return rq_render(text, write_metrics);
}
