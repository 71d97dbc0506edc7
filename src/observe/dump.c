/* dump.c - the classes, queues and live tasks, for a person to read. */
#include "base/text.h"
#include "observe/format.h"
#include "observe/render.h"
#include "sched/monitor/task_list.h"

#include <inttypes.h>
#include <ringq/memory.h>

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
    fprintf(out, "  queue \"%s\" (id %" PRIu64 "), class %s, ", rq_quote(&name, queue->name),
            queue->id, rq_qos_name(queue->qos));
    if (queue->concurrency)
        fprintf(out, "concurrency %d", queue->concurrency);
    else
        fputs("serial", out);
    fprintf(out, "%s%s: ", queue->paused ? ", paused" : "", queue->closed ? ", closed" : "");
    write_counts(out, &queue->tasks);
}

static void write_tasks(FILE *out)
{
    struct rq_task_list list = rq_task_list_get();
    struct rq_unwinder *unwinder = list.tasks.count ? rq_unwinder_new() : NULL;
    for (struct rq_item *item; (item = rq_chain_pop(&list.tasks));) {
        struct rq_listed_task *task = rq_container_of(item, struct rq_listed_task, item);
        struct rq_report_text text;
        rq_format_snapshot(&task->snapshot, &text, unwinder);
        fprintf(out, "  %s\n", text.message);
        rq_free(task);
    }
    rq_unwinder_free(unwinder);
    if (list.left_out)
        fprintf(out, "  and %zu more\n", list.left_out);
}

static void write_dump(FILE *out, const rq_snapshot *snapshot)
{
    fputs("Classes:\n", out);
    for (rq_qos qos = RQ_QOS_END - 1; qos >= RQ_QOS_BACKGROUND; qos--)
        write_class(out, qos, snapshot->classes[qos]);
    fputs("Queues:\n", out);
    for (size_t i = 0; i < snapshot->queue_count; i++)
        write_queue(out, snapshot->queues[i]);
    fprintf(out, "Live tasks (%" PRIu64 " overdue):\n", snapshot->overdue);
    write_tasks(out);
}

int rq_dump_text(char **text)
{
    return rq_render(text, write_dump);
}
