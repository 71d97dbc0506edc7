/* recording.c - ffrt_dump(), which on Linux only records the tasks that end. */
#include "recording.h"

#include "attr.h"
#include "function.h"

#include <ffrt/ffrt_dump.h>
#include <inttypes.h>
#include <pthread.h>
#include <ringq/ringq.h>
#include <stdio.h>
#include <string.h>

_Static_assert(sizeof(ffrt_stat) == TASK_STAT_LENGTH, "FFRT's layout");

struct recorded {
    ffrt_function_header_t header;
    ffrt_function_t fn; /* NULL once it has run */
    void *arg;
    ffrt_stat stat; /* with the task's own name, until it ends */
};

atomic_bool rq_ffrt_records;

static rq_mutex lock;
static char *buffer; /* NULL without a recording; it may have any alignment */
static size_t room, next;

static void forget_parents_lock(void)
{
    memset(&lock, 0, sizeof lock);
}

__attribute__((constructor)) static void watch_for_forks(void)
{
    pthread_atfork(NULL, NULL, forget_parents_lock);
}

static uint64_t now_us(void)
{
    return rq_now() / RQ_US(1);
}

static void label(char out[MAX_TASK_NAME_LENGTH], const char *name)
{
    char text[2 * RQ_NAME_MAX];
    rq_queue *queue = rq_current_queue();
    if (queue)
        (void)snprintf(text, sizeof text, "sq_%s_%" PRIu64 "%s%s_%" PRIu64,
                       *rq_queue_name(queue) ? rq_queue_name(queue) : "unnamed", rq_queue_id(queue),
                       *name ? "_" : "", name, rq_current_task_id());
    else if (*name)
        (void)snprintf(text, sizeof text, "%s", name);
    else
        (void)snprintf(text, sizeof text, "t%" PRIu64, rq_current_task_id());
    (void)snprintf(out, MAX_TASK_NAME_LENGTH, "%-63.63s", text);
}

static void run(void *storage)
{
    struct recorded *task = storage;
    task->fn(task->arg);
    task->fn = NULL;
    label(task->stat.taskName, task->stat.taskName);
    task->stat.endTime = now_us();
    rq_mutex_lock(&lock);
    if (buffer) {
        memcpy(buffer + next * sizeof task->stat, &task->stat, sizeof task->stat);
        next = (next + 1) % room;
    }
    rq_mutex_unlock(&lock);
}

static void drop_unless_run(void *storage)
{
    struct recorded *task = storage;
    rq_ffrt_task_drop(task->fn, task->arg);
}

ffrt_function_header_t *rq_ffrt_recorded(ffrt_function_t fn, void *arg,
                                         const ffrt_task_attr_t *attr)
{
    struct recorded *task = rq_alloc(sizeof *task);
    if (!task)
        return NULL;
    ffrt_function_t exec = fn == rq_ffrt_function_run  ? ((ffrt_function_header_t *)arg)->exec
                           : fn == rq_ffrt_closure_run ? ((struct rq_ffrt_closure *)arg)->func
                                                       : fn;
    *task = (struct recorded){.header = {.exec = run, .destroy = drop_unless_run},
                              .fn = fn,
                              .arg = arg,
                              .stat = {.funcPtr = (uintptr_t)exec, .startTime = now_us()}};
    if (attr)
        (void)snprintf(task->stat.taskName, MAX_TASK_NAME_LENGTH, "%.63s",
                       rq_ffrt_task_name(rq_ffrt_task_attr(attr)));
    return &task->header;
}

int ffrt_dump(ffrt_dump_cmd_t command, char *buf, uint32_t len)
{
    if (!buf || !len)
        return ffrt_error;
    rq_mutex_lock(&lock);
    bool starts = command == DUMP_START_STAT && !buffer && len >= sizeof(ffrt_stat);
    bool stops = command == DUMP_STOP_STAT && buffer == buf;
    if (starts || stops) {
        buffer = starts ? memset(buf, 0, len) : NULL;
        room = len / sizeof(ffrt_stat);
        next = 0;
        atomic_store(&rq_ffrt_records, starts);
    }
    rq_mutex_unlock(&lock);
    return starts || stops ? ffrt_success : ffrt_error;
}
