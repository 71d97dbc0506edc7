/* trace.c - writes events into the calling thread's block. One event is a whole stretch, whose end
 * is filled in later, so the loss of older ones leaves nothing unmatched. */
#include "sched/task/trace.h"

#include "base/events.h"
#include "sched/core/strand.h"

#include <string.h>
#include <unistd.h>

atomic_bool rq_tracing;

int rq_trace_thread_id(void)
{
    static RQ_THREAD_LOCAL int tid;
    return rq_likely(tid) ? tid : (tid = gettid());
}

static size_t size_of_name(const char *name)
{
    return *name ? strlen(name) + 1 : 1;
}

static char *append(char *to, const char *name)
{
    while ((*to++ = *name++)) { /* names are short, and a call would cost more */
    }
    return to;
}

static inline void record(enum rq_event_kind kind, struct rq_traced *task, uint64_t time)
{
    size_t names = size_of_name(task->queue_name) + size_of_name(task->task_name);
    size_t size = (offsetof(struct rq_event, names) + names + 7) & ~(size_t)7;
    struct rq_event *event = task->stretch = rq_event_reserve(size);
    if (!event)
        return;
    *event = (struct rq_event){.begin = time,
                               .cause_at = task->cause_at,
                               .queue_id = task->queue_id,
                               .function = task->function,
                               .cause_tid = task->cause_tid,
                               .size = (uint16_t)size,
                               .kind = (uint8_t)kind};
    append(append(event->names, task->queue_name), task->task_name);
    rq_event_publish(size);
}

static void end_stretch(struct rq_traced *task, const char *suspended_on, uint64_t now)
{
    if (task->stretch) {
        task->stretch->suspended_on = suspended_on;
        rq_store_release(&task->stretch->end, now);
    }
}

void rq_trace_suspend(struct rq_traced *task, const char *what)
{
    task->cause_at = rq_now();
    task->cause_tid = rq_trace_thread_id();
    end_stretch(task, what, task->cause_at);
}

void rq_trace_resume(struct rq_traced *task)
{
    record(RQ_EVENT_RESUME, task, rq_now());
}

void rq_trace_begin(struct rq_strand *strand, struct rq_traced *task, uint64_t now)
{
    if ((task->outer = strand->traced)) {
        rq_trace_suspend(task->outer, "its children");
        now = task->outer->cause_at;
    }
    strand->traced = task;
    record(RQ_EVENT_START, task, now);
}

void rq_trace_end(struct rq_strand *strand, uint64_t now)
{
    end_stretch(strand->traced, NULL, now);
    if ((strand->traced = strand->traced->outer))
        rq_trace_resume(strand->traced);
}

void rq_trace_mark(enum rq_event_kind kind, struct rq_traced *task, uint64_t time)
{
    record(kind, task, time);
}
