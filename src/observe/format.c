/* format.c - describes a task in one line. */
#include "observe/format.h"

#include "base/text.h"
#include "os/system_call.h"

#include <inttypes.h>
#include <stdio.h>

#define MS "%" PRIu64 ".%" PRIu64 " ms"
#define MS_OF(ns) ((ns) + 50000) / 1000000, ((ns) + 50000) / 100000 % 10

static void describe_state(const struct rq_task_snapshot *snapshot, char *out, size_t size)
{
    static const char *const states[] = {
        [RQ_DOING_COMPUTING] = "computing",
        [RQ_DOING_BLOCKED] = "blocked in the kernel",
        [RQ_DOING_SUSPENDED] = "suspended",
        [RQ_DOING_STARVED] = "runnable but given no CPU",
    };
    const rq_overrun *overrun = &snapshot->overrun;
    const char *link = overrun->doing == RQ_DOING_BLOCKED ? ", in " : ", waiting for ";
    (void)snprintf(out, size, "%s%s%s", states[overrun->doing], *overrun->waits_on ? link : "",
                   overrun->waits_on);
}

/* What follows the names of the task and its queue. */
static void describe_rest(const struct rq_task_snapshot *snapshot, char *out, size_t size)
{
    const rq_overrun *o = &snapshot->overrun;
    char limit[64] = "", state[128];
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
        describe_state(snapshot, state, sizeof state);
        (void)snprintf(out, size,
                       "has been running for " MS
                       " on thread %s (tid %d, class %s)%s; it is %s; " MS " of CPU; %" PRIu64
                       " waiting behind it%s",
                       MS_OF(o->elapsed_ns), o->thread_name, o->thread_id, rq_qos_name(o->qos),
                       limit, state, MS_OF(o->cpu_ns), o->tasks_waiting,
                       o->is_asked_to_stop ? "; it has been asked to stop" : "");
    }
}

void rq_format_snapshot(struct rq_task_snapshot *snapshot, struct rq_report_text *text,
                        struct rq_unwinder *unwinder)
{
    rq_overrun *overrun = &snapshot->overrun;
    if (overrun->doing == RQ_DOING_BLOCKED) {
        rq_system_call_of(overrun->thread_id, text->system_call, sizeof text->system_call);
        if (rq_task_snapshot_is_current(snapshot))
            overrun->waits_on = text->system_call;
    }
    text->function[0] = '\0';
    if (overrun->function)
        rq_unwinder_name(unwinder, (uintptr_t)overrun->function, text->function,
                         sizeof text->function);
    overrun->function_name = text->function;
    overrun->queue_name = snapshot->queue_name;
    overrun->task_name = snapshot->task_name;
    overrun->thread_name = snapshot->thread_name;
    overrun->waits_on = overrun->waits_on ? overrun->waits_on : "";
    overrun->backtrace = "";

    struct rq_quoted task, queue;
    char rest[512];
    describe_rest(snapshot, rest, sizeof rest);
    (void)snprintf(text->message, sizeof text->message,
                   "task \"%s\" (id %" PRIu64 ") of queue \"%s\" (id %" PRIu64 ") %s%s%s",
                   rq_quote(&task, snapshot->task_name), overrun->task_id,
                   rq_quote(&queue, snapshot->queue_name), overrun->queue_id, rest,
                   *text->function ? "; function " : "", text->function);
    overrun->message = text->message;
}
