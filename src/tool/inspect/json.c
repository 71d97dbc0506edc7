/* json.c - one line for each class, queue and entry of a dump. */
#include "tool/inspect/json.h"

#include "base/text.h"

#include <inttypes.h>

/* JSON knows no \xNN, so that stays text, as in rq_quote_strictly(). A frame is longer than a name.
 */
static void put_string(const char *text, size_t length)
{
    char plain[1024], printable[sizeof plain * RQ_ESCAPE_GROWTH + 1];
    (void)snprintf(plain, sizeof plain, "%.*s", (int)length, text);
    rq_escape(printable, sizeof printable, plain, "");
    putchar('"');
    for (const char *at = printable; *at; at++)
        printf(*at == '"' || *at == '\\' ? "\\%c" : "%c", *at);
    putchar('"');
}

static void put_text(const char *key, const char *text)
{
    printf(", \"%s\": ", key);
    put_string(text, strlen(text));
}

static void put_number(const char *key, uint64_t number)
{
    printf(", \"%s\": %" PRIu64, key, number);
}

static void put_flag(const char *key, bool flag)
{
    printf(", \"%s\": %s", key, flag ? "true" : "false");
}

static void put_counts(const rq_task_stats *tasks, uint64_t oldest_wait_ns)
{
    put_number("running", tasks->running);
    put_number("waiting", tasks->depth);
    put_number("submitted", tasks->submitted);
    put_number("finished", tasks->finished);
    put_number("dropped", tasks->dropped);
    put_number("refused", tasks->refused);
    put_number("overruns", tasks->overruns);
    put_number("late_starts", tasks->late_starts);
    put_number("oldest_wait_ns", oldest_wait_ns);
}

static void put_queue(const rq_queue_stats *queue)
{
    printf("\n  {\"id\": %" PRIu64, queue->id);
    put_text("name", queue->name);
    put_text("kind", rq_kind_name(queue->kind));
    put_text("class", rq_qos_name(queue->qos));
    put_number("concurrency", (unsigned)queue->concurrency);
    put_flag("paused", queue->paused);
    put_flag("closed", queue->closed);
    put_counts(&queue->tasks, queue->oldest_wait_ns);
    put_number("failed", queue->failed);
    put_number("retries", queue->retries);
    putchar('}');
}

void json_begin(int pid, const rq_snapshot *snapshot)
{
    printf("{\"pid\": %d, \"overdue\": %" PRIu64 ",\n \"classes\": [", pid, snapshot->overdue);
    rq_each_class (qos) {
        const rq_class_stats *cls = snapshot->classes[qos];
        printf(
            "\n  {\"name\": \"%s\", \"workers\": %d, \"idle\": %d, \"parked\": %d, \"blocked\": %d",
            rq_qos_name(qos), cls->threads, cls->idle, cls->parked, cls->blocked);
        put_counts(&cls->tasks, cls->oldest_wait_ns);
        fputs(qos == RQ_QOS_BACKGROUND ? "}" : "},", stdout);
    }
    fputs("],\n \"queues\": [", stdout);
    for (size_t i = 0; i < snapshot->queue_count; i++) {
        fputs(i ? "," : "", stdout);
        put_queue(snapshot->queues[i]);
    }
    fputs("],\n \"tasks\": [", stdout);
}

void json_entry(const struct entry *entry, const struct task *task, bool is_first)
{
    const rq_overrun *shown = &entry->task;
    printf("%s\n  {\"count\": %zu", is_first ? "" : ",", entry->shown.count);
    put_number("id", shown->task_id);
    put_text("name", shown->task_name);
    put_text("queue", shown->queue_name);
    put_number("queue_id", shown->queue_id);
    put_text("class", rq_qos_name(shown->qos));
    put_text("function", shown->function_name);
    put_text("state", doing_name(shown->doing));
    put_text("waits_for", shown->waits_on);
    put_number("elapsed_ns", shown->elapsed_ns);
    put_number("cpu_ns", shown->cpu_ns);
    put_flag("overdue", task->is_overdue);
    put_flag("deadlocked", task->is_deadlocked);
    if (task->worker)
        put_number("tid", (unsigned)shown->thread_id);
    if (task->holder)
        put_number("holder_id", task->holder->id);
    if (*entry->obstacle)
        put_text("obstacle", entry->obstacle);
    fputs(", \"backtrace\": [", stdout);
    for (const char *line = shown->backtrace, *end; (end = strchr(line, '\n')); line = end + 1) {
        fputs(line == shown->backtrace ? "" : ", ", stdout);
        put_string(line, (size_t)(end - line));
    }
    fputs("]}", stdout);
}

void json_end(void)
{
    puts("]}");
}
