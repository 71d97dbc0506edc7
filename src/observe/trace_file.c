/* trace_file.c - writes the recorded events in the JSON of the Trace Event Format. */
#include "observe/trace_file.h"

#include "base/clock.h"
#include "base/env.h"
#include "base/error.h"
#include "base/events.h"
#include "base/text.h"
#include "os/output_file.h"
#include "os/unwind.h"
#include "sched/task/trace.h"

#include <inttypes.h>
#include <pthread.h>
#include <ringq/trace.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* The format counts in microseconds. Integers keep the locale's decimal comma out. */
#define TIME "%" PRIu64 ".%03" PRIu64
#define TIME_OF(ns) (ns) / 1000, (ns) % 1000

static pthread_mutex_t writing = PTHREAD_MUTEX_INITIALIZER;
static struct rq_output_file file; /* rq_tracing publishes it */
static bool has_started;           /* in this process or the one that forked it */

struct writer {
    FILE *out;
    struct rq_unwinder *unwinder;
    int pid;
    uint64_t arrows;
};

/* Leaves the object open. */
static void begin_object(struct writer *writer, char phase, const char *category, const char *name,
                         int tid, uint64_t time)
{
    fprintf(writer->out,
            ",\n{\"ph\":\"%c\",\"cat\":\"%s\",\"name\":\"%s\",\"pid\":%d,\"tid\":%d,\"ts\":" TIME,
            phase, category, name, writer->pid, tid, TIME_OF(time));
}

static void write_stretch(struct writer *writer, const struct rq_event *event, int tid,
                          const char *name)
{
    const char *cause = event->kind == RQ_EVENT_START ? "submit" : "suspend";
    if (event->cause_tid) {
        begin_object(writer, 'X', cause, cause, event->cause_tid, event->cause_at);
        fprintf(writer->out, ",\"dur\":0,\"bind_id\":\"0x%" PRIx64 "\",\"flow_out\":true}",
                ++writer->arrows);
    }

    uint64_t end = rq_load_acquire(&event->end), length = (end ? end : rq_now()) - event->begin;
    begin_object(writer, 'X', "task", name, tid, event->begin);
    if (event->cause_tid)
        fprintf(writer->out, ",\"bind_id\":\"0x%" PRIx64 "\",\"flow_in\":true", writer->arrows);
    fprintf(writer->out, ",\"dur\":" TIME ",\"args\":{", TIME_OF(length));
    if (!end)
        fputs("\"unfinished\":true,", writer->out);
    else if (event->suspended_on)
        fprintf(writer->out, "\"suspended_on\":\"%s\",", event->suspended_on);
}

static void write_event(struct writer *writer, const struct rq_event *event, int tid)
{
    char symbol[RQ_NAME_MAX + 1] = "task";
    const char *task_name = event->names + strlen(event->names) + 1;
    if (!*task_name && event->function)
        rq_unwinder_name(writer->unwinder, (uintptr_t)event->function, symbol, sizeof symbol);
    struct rq_quoted name;
    rq_quote_strictly(&name, *task_name ? task_name : symbol);

    if (event->kind <= RQ_EVENT_RESUME) {
        write_stretch(writer, event, tid, name.text);
    } else {
        begin_object(writer, 'i', "watchdog",
                     event->kind == RQ_EVENT_OVERRUN ? "overrun" : "late start",
                     event->cause_tid ? event->cause_tid : tid, event->begin);
        fprintf(writer->out, ",\"s\":\"t\",\"args\":{\"task\":\"%s\",", name.text);
    }
    fprintf(writer->out, "\"queue\":\"%s\",\"queue_id\":%" PRIu64 "}}",
            rq_quote_strictly(&name, event->names), event->queue_id);
}

static void write_block(const struct rq_event_block *block, size_t used, void *context)
{
    struct writer *writer = context;
    struct rq_quoted name;
    begin_object(writer, 'M', "__metadata", "thread_name", block->tid, 0);
    fprintf(writer->out, ",\"args\":{\"name\":\"%s\"}}",
            rq_quote_strictly(&name, block->thread_name));
    for (size_t at = 0; at < used;) {
        const struct rq_event *event = (const void *)(block->events + at);
        write_event(writer, event, block->tid);
        at += event->size;
    }
}

static void print_head(FILE *out)
{
    struct rq_quoted program;
    fprintf(out,
            "{\"displayTimeUnit\":\"ns\",\"traceEvents\":[\n"
            "{\"ph\":\"M\",\"name\":\"process_name\",\"pid\":%d,\"args\":{\"name\":\"%s\"}}",
            getpid(), rq_quote_strictly(&program, program_invocation_short_name));
}

static void print_tail(FILE *out)
{
    fprintf(out, "\n],\"otherData\":{\"lost_events\":%" PRIu64 "}}\n", rq_events_lost());
}

static void print_empty_trace(FILE *out)
{
    print_head(out);
    print_tail(out);
}

static void print_trace(FILE *out)
{
    struct writer writer = {.out = out, .unwinder = rq_unwinder_new(), .pid = getpid()};
    print_head(out);
    rq_events_read(write_block, &writer);
    print_tail(out);
    rq_unwinder_free(writer.unwinder);
}

void rq_trace_forget(void)
{
    if (atomic_exchange(&rq_tracing, false))
        rq_output_file_close(&file);
}

static int open_file(const char *path)
{
    int err = rq_output_file_open(&file, path);
    if (err == -EBUSY) { /* as for a program that inherits the variable from a traced one */
        char own[RQ_ENV_SIZE + 16];
        (void)snprintf(own, sizeof own, "%s.%d", path, getpid());
        err = rq_output_file_open(&file, own);
    }
    /* A process that is killed then leaves a file that can be read, if only an empty trace. */
    if (!err && rq_output_file_is_empty(&file) &&
        (err = rq_output_file_replace(&file, print_empty_trace)))
        rq_output_file_close(&file);
    return err;
}

int rq_trace_start(void)
{
    char path[RQ_ENV_SIZE] = "";
    int err = rq_env_path("RINGQ_TRACE", path);
    if (err || !*path || has_started)
        return err;
    err = open_file(path);
    if (err)
        return rq_failf(-err, "RINGQ_TRACE: cannot write \"%.100s\": %s", path,
                        rq_errno_text(-err));
    if (!rq_events_start()) {
        rq_output_file_close(&file);
        return rq_fail(ENOMEM, "RINGQ_TRACE: no memory for the events");
    }
    has_started = true;
    atomic_store(&rq_tracing, true);
    return 0;
}

int rq_trace_write(void)
{
    if (!atomic_load(&rq_tracing))
        return rq_fail(ENOTSUP, "nothing is being traced; set RINGQ_TRACE before the first queue");
    pthread_mutex_lock(&writing);
    int err = rq_output_file_replace(&file, print_trace);
    pthread_mutex_unlock(&writing);
    return err ? rq_failf(-err, "cannot write the trace: %s", rq_errno_text(-err)) : 0;
}

uint64_t rq_trace_lost_events(void)
{
    return rq_events_lost();
}

__attribute__((destructor)) static void write_at_exit(void)
{
    if (atomic_load(&rq_tracing) && rq_trace_write())
        rq_log("%s", rq_last_error());
}
