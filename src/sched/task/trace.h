/* trace.h - records when tasks run, for RINGQ_TRACE. */
#ifndef RQ_SCHED_TASK_TRACE_H
#define RQ_SCHED_TASK_TRACE_H

#include "base/compiler.h"

#include <ringq/types.h>

struct rq_strand;

enum rq_event_kind {
    RQ_EVENT_START,
    RQ_EVENT_RESUME,
    RQ_EVENT_OVERRUN,
    RQ_EVENT_LATE_START
};

/* A stretch of a task on one thread; or a report, for which .cause_tid is the task's thread. */
struct rq_event {
    _Atomic uint64_t end; /* 0 while it runs; publishes .suspended_on */
    uint64_t begin;
    uint64_t cause_at; /* when it was submitted or suspended */
    uint64_t queue_id;
    rq_fn function;
    const char *suspended_on; /* or NULL, if it ended */
    int cause_tid;
    uint16_t size;
    uint8_t kind;
    char names[]; /* the queue's, then the task's */
};

/* A task that is being traced. It lives on that task's stack, and its strand points to it. */
struct rq_traced {
    const char *queue_name, *task_name;
    uint64_t queue_id;
    rq_fn function;
    uint64_t cause_at;
    int cause_tid;
    struct rq_event *stretch; /* or NULL */
    struct rq_traced *outer;  /* the joiner that runs this task, or NULL */
};

extern RQ_HIDDEN atomic_bool rq_tracing;

/* gettid(), without the system call. Only while tracing. */
int rq_trace_thread_id(void);

void rq_trace_begin(struct rq_strand *strand, struct rq_traced *task, uint64_t now);
void rq_trace_end(struct rq_strand *strand, uint64_t now);

/* Around a wait. */
void rq_trace_suspend(struct rq_traced *task, const char *what);
void rq_trace_resume(struct rq_traced *task);

/* Any thread that is not running a traced task. */
void rq_trace_mark(enum rq_event_kind kind, struct rq_traced *task, uint64_t time);

#endif
