/* trace.c - writes events into the calling thread's block. One event is a whole stretch, whose end
 * is filled in later, so the loss of older ones leaves nothing unmatched. */
#include "sched/trace.h"

#include "base/env.h"
#include "base/events.h"
#include "sched/state.h"

#include <string.h>
#include <unistd.h>

atomic_bool rq_tracing;
int (*rq_trace_start_hook)(const char *path);

int rq_trace_read_environment(void)
{
    char path[RQ_ENV_SIZE] = "";
    int err = rq_env_path("RINGQ_TRACE", path);
    if (err || !*path)
        return err;
    if (!rq_trace_start_hook)
        return rq_fail(ENOTSUP, "RINGQ_TRACE: the program was linked with libringq.a, but without "
                                "the flags of `pkg-config --static`");
    return rq_trace_start_hook(path);
}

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
    __builtin_prefetch((char *)event + 512, 1);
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

void rq_trace_begin(struct rq_worker *worker, struct rq_traced *task, uint64_t now)
{
    worker->traced = task;
    record(RQ_EVENT_START, task, now);
}

void rq_trace_end(struct rq_worker *worker, uint64_t now)
{
    end_stretch(worker->traced, NULL, now);
    worker->traced = NULL;
}

void rq_trace_suspend(struct rq_worker *worker)
{
    struct rq_traced *task = worker->traced;
    const char *what = rq_load_relaxed(&worker->watch.awaits);
    task->cause_at = rq_now();
    task->cause_tid = rq_trace_thread_id();
    end_stretch(task, what ? what : "its turn", task->cause_at);
}

void rq_trace_resume(struct rq_worker *worker, struct rq_traced *task)
{
    worker->traced = task;
    record(RQ_EVENT_RESUME, task, rq_now());
}

void rq_trace_mark(enum rq_event_kind kind, struct rq_traced *task, uint64_t time)
{
    record(kind, task, time);
}
