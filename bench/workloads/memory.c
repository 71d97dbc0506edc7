/* Memory per task and per queue, as growth of the resident set: allocators' overhead counts. */
#include "workloads/workloads.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* smaps_rollup walks the page tables; the counters behind statm lag by up to megabytes. */
static double resident_bytes(void)
{
    static const char path[] = "/proc/self/smaps_rollup", label[] = "Anonymous:";
    char text[4096] = "";
    FILE *file = fopen(path, "re");
    require(file, "%s: %m", path);
    require(fread(text, 1, sizeof text - 1, file) > 0, "%s is empty", path);
    fclose(file);
    const char *line = strstr(text, label);
    require(line, "%s lacks \"%s\"", path, label);
    return strtod(line + strlen(label), NULL) * 1024;
}

static struct sequence tasks;
static struct event holding, released;

static void hold_queue(void *arg)
{
    (void)arg;
    event_signal(&holding);
    event_wait(&released);
}

static void waiting_task(void *arg)
{
    if (sequence_step(&tasks, as_number(arg)))
        event_signal(&finished);
}

void run_task_bytes(size_t count)
{
    struct queue *queue = started_queue(SERIAL, URGENCY_DEFAULT);
    tasks.length = count;
    event_init(&holding);
    event_init(&released);
    queue_post(queue, hold_queue, NULL);
    event_wait(&holding);

    double before = resident_bytes();
    for (size_t i = 0; i < count; i++)
        queue_post(queue, waiting_task, as_arg(i));
    double growth = resident_bytes() - before;

    require(tasks.next == 0, "tasks overtook the one that held their serial queue");
    event_signal(&released);
    event_wait(&finished);
    report_mean(growth, count);
}

/* Each queue has run a task, so whatever it allocates on first use and then keeps is counted. */
void run_queue_bytes(size_t count)
{
    struct queue **queues = allocate(count, sizeof(struct queue *));
    started_queue(SERIAL, URGENCY_DEFAULT);
    double before = resident_bytes();
    create_serial_queues(queues, count);
    run_chain(queues, count, count);
    report_mean(resident_bytes() - before, count);
    free(queues);
}
