/* reporter.h - the thread that logs and calls back for the supervisor, which must never block. */
#ifndef RQ_SCHED_MONITOR_REPORTER_H
#define RQ_SCHED_MONITOR_REPORTER_H

#include "sched/monitor/snapshot.h"

/* A task's place in a deadlock. */
struct rq_cycle_place {
    size_t index, count; /* from 1; both are 0 in any other report */
    const void *object;  /* what it waits for */
    uint64_t holder_id;  /* the task that holds that up */
};

/* It is freed after its delivery. It also goes to the callback in its snapshot, if there is one. */
struct rq_report {
    struct rq_item item;
    char line[256]; /* unless this is empty, it is only this line for the log */
    struct rq_task_snapshot snapshot;
    struct rq_stack_copy *stack; /* a suspended fiber's, or NULL */
    struct rq_cycle_place cycle;
    bool to_process; /* the log, and the process's callback */
};

/* How many tasks are past a limit now. */
extern RQ_HIDDEN _Atomic uint64_t rq_overdue_tasks;

/* Return: a report to fill in and send. NULL if memory is short, or if the reporter is too far
 * behind and the report is not @owed to a callback. */
struct rq_report *rq_report_new(bool owed);

/* For the supervisor, or for a worker with a report that follows one of the supervisor's. */
void rq_report_send(struct rq_report *report);

/* The supervisor's rq_log(). */
void rq_report_line(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* The supervisor: start the thread if reports wait for it. Return: false if it failed to start. */
bool rq_reporter_attend(void);
void rq_reporter_stop(void);

bool rq_reporter_is_caller(void);
bool rq_reporter_is_busy(void);

/* In a forked child. */
void rq_reporter_forget(void);

#endif
