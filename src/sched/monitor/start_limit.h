/* start_limit.h - reports a task that waits too long to start. Its alarm is the supervisor's, so
 * the report comes even when no worker is free. */
#ifndef RQ_SCHED_MONITOR_START_LIMIT_H
#define RQ_SCHED_MONITOR_START_LIMIT_H

#include "sched/task/context.h"

/* It begins a block from rq_alloc(). The caller sets the first four fields and zeroes the rest. */
struct rq_start_limit {
    uint64_t limit_ns;
    rq_qos qos;
    bool is_owed; /* the task has a callback of its own, which no backlog of reports may cost it */
    /* As rq_context_ops.describe for an overrun. It runs at most once. */
    void (*describe)(struct rq_start_limit *self, struct rq_description *out);

    atomic_uint state, references;
    uint64_t due;
    struct rq_alarm alarm;
};

/* The task has been accepted, and is due after @delay_ns. This may be called under a lock, and
 * rq_start_limit_announce() must follow without one. */
void rq_start_limit_begin(struct rq_start_limit *limit, uint64_t delay_ns);
void rq_start_limit_announce(uint64_t limit_ns);

/* The task is starting or being dropped. This gives the block up, and .describe is not called. */
void rq_start_limit_end(struct rq_start_limit *limit);

/* The supervisor: report what is late. Return: when to call this again, on the watch clock. */
uint64_t rq_start_limits_check(uint64_t now);

#endif
