/* wording.c - puts reports and dumps into words. */
#include "observe/wording.h"

#include "base/text.h"

#include <inttypes.h>
#include <string.h>

#define MS "%" PRIu64 ".%" PRIu64 " ms"
#define MS_OF(ns) ((ns) + 50000) / 1000000, ((ns) + 50000) / 100000 % 10

static void describe_state(const rq_overrun *overrun, char *out, size_t size)
{
    static const char *const states[] = {
        [RQ_DOING_COMPUTING] = "computing",
        [RQ_DOING_BLOCKED] = "blocked in the kernel",
        [RQ_DOING_SUSPENDED] = "suspended",
        [RQ_DOING_STARVED] = "runnable but given no CPU",
    };
    const char *link = overrun->doing == RQ_DOING_BLOCKED ? ", in " : ", waiting for ";
    (void)snprintf(out, size, "%s%s%s", states[overrun->doing], *overrun->waits_on ? link : "",
                   overrun->waits_on);
}

/* What follows the names of the task and its queue. */
static void describe_rest(const rq_overrun *o, bool is_on_thread, char *out, size_t size)
{
    char limit[64] = "", state[128], place[96];
    if (o->limit_ns)
        (void)snprintf(limit, sizeof limit, "; its limit is " MS, MS_OF(o->limit_ns));
    if (o->doing == RQ_DOING_WAITING) {
        (void)snprintf(out, size, "has waited " MS " to start%s; %" PRIu64 " waiting in all",
                       MS_OF(o->elapsed_ns), limit, o->tasks_waiting);
    } else if (o->doing == RQ_DOING_ENDED || o->doing == RQ_DOING_RESET) {
        (void)snprintf(out, size, "has %s after " MS ", with " MS " of CPU%s",
                       o->doing == RQ_DOING_ENDED ? "ended" : "reset its limit",
                       MS_OF(o->elapsed_ns), MS_OF(o->cpu_ns), limit);
    } else {
        if (is_on_thread)
            (void)snprintf(place, sizeof place, "on thread %s (tid %d, class %s)", o->thread_name,
                           o->thread_id, rq_qos_name(o->qos));
        else
            (void)snprintf(place, sizeof place, "on a fiber (class %s)", rq_qos_name(o->qos));
        describe_state(o, state, sizeof state);
        (void)snprintf(out, size,
                       "has been running for " MS " %s%s; it is %s; " MS " of CPU; %" PRIu64
                       " waiting behind it%s",
                       MS_OF(o->elapsed_ns), place, limit, state, MS_OF(o->cpu_ns),
                       o->tasks_waiting, o->is_asked_to_stop ? "; it has been asked to stop" : "");
    }
}

void rq_describe_overrun(const rq_overrun *overrun, bool is_on_thread, char *out, size_t size)
{
    struct rq_quoted task, queue;
    char rest[512];
    describe_rest(overrun, is_on_thread, rest, sizeof rest);
    (void)snprintf(out, size,
                   "task \"%s\" (id %" PRIu64 ") of queue \"%s\" (id %" PRIu64 ") %s%s%s",
                   rq_quote(&task, overrun->task_name), overrun->task_id,
                   rq_quote(&queue, overrun->queue_name), overrun->queue_id, rest,
                   *overrun->function_name ? "; function " : "", overrun->function_name);
}

const char *rq_kind_name(rq_queue_kind kind)
{
    return kind == RQ_KIND_BATCH ? "batch" : kind == RQ_KIND_DISPATCHER ? "dispatcher" : "queue";
}

static void write_counts(FILE *out, const rq_task_stats *tasks)
{
    fprintf(out,
            "%" PRIu64 " running, %" PRIu64 " waiting; %" PRIu64 " submitted, %" PRIu64
            " finished, %" PRIu64 " dropped, %" PRIu64 " refused, %" PRIu64 " overruns, %" PRIu64
            " late starts\n",
            tasks->running, tasks->depth, tasks->submitted, tasks->finished, tasks->dropped,
            tasks->refused, tasks->overruns, tasks->late_starts);
}

static void write_class(FILE *out, rq_qos qos, const rq_class_stats *cls)
{
    if (!cls->threads && !cls->tasks.submitted)
        return;
    fprintf(out, "  %s: %d workers (%d idle, %d parked, %d blocked); ", rq_qos_name(qos),
            cls->threads, cls->idle, cls->parked, cls->blocked);
    write_counts(out, &cls->tasks);
}

static void write_queue(FILE *out, const rq_queue_stats *queue)
{
    struct rq_quoted name;
    fprintf(out, "  %s \"%s\" (id %" PRIu64 "), class %s, ", rq_kind_name(queue->kind),
            rq_quote(&name, queue->name), queue->id, rq_qos_name(queue->qos));
    if (queue->concurrency)
        fprintf(out, "concurrency %d", queue->concurrency);
    else
        fputs("serial", out);
    fprintf(out, "%s%s: ", queue->paused ? ", paused" : "", queue->closed ? ", closed" : "");
    write_counts(out, &queue->tasks);
}

void rq_write_dump_head(FILE *out, const rq_snapshot *snapshot)
{
    fputs("Classes:\n", out);
    for (rq_qos qos = RQ_QOS_END - 1; qos >= RQ_QOS_BACKGROUND; qos--)
        write_class(out, qos, snapshot->classes[qos]);
    fputs("Queues:\n", out);
    for (size_t i = 0; i < snapshot->queue_count; i++)
        write_queue(out, snapshot->queues[i]);
    fprintf(out, "Live tasks (%" PRIu64 " overdue):\n", snapshot->overdue);
}

void rq_write_dump_entry(FILE *out, const struct rq_dump_entry *entry)
{
    if (entry->count > 1)
        fprintf(out, "  %zu tasks like this one, the oldest:\n", entry->count);
    fprintf(out, "  %s\n", entry->task->message);
    if (entry->is_deadlocked)
        fputs("    it is part of a deadlock\n", out);
    else if (entry->is_overdue)
        fputs("    it is overdue\n", out);
    if (entry->obstacle && *entry->obstacle)
        fprintf(out, "    %s\n", entry->obstacle);
    for (const char *line = entry->task->backtrace; *line;) {
        int length = (int)strcspn(line, "\n");
        fprintf(out, "    %.*s\n", length, line);
        line += length + (line[length] != '\0');
    }
}
