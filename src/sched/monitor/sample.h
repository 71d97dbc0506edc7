/* sample.h - what the supervisor has seen of each worker. Only the supervisor calls these. */
#ifndef RQ_SCHED_MONITOR_SAMPLE_H
#define RQ_SCHED_MONITOR_SAMPLE_H

#include "sched/core/worker.h"

#include <ringq/watchdog.h>

struct rq_sample {
    const struct rq_strand *strand; /* only compared: it may be gone */
    uint64_t progress, turns;
    uint64_t cpu_ns;      /* its thread's CPU clock, or 0 if that was not worth reading */
    uint64_t turn_cpu_ns; /* the first such reading in this task, or 0 */
    enum rq_activity activity;
    bool has_moved;    /* to another turn or task, since the sample before */
    bool is_blocked;   /* asleep in the kernel, outside ringq */
    unsigned give_ups; /* how many of this task's waits the supervisor has made fail */
    struct rq_cpu_mark {
        uint64_t at, cpu_ns;
    } runnable[2]; /* the task has not been seen asleep since these; the older first */
};

struct rq_sample *rq_sample_of(const struct rq_worker *worker);

/* Take a new sample, @span after the last. With @is_urgent, work is waiting on the answer. */
void rq_sample_worker(struct rq_worker *worker, uint64_t now, uint64_t span, bool is_urgent);

/* Whether @worker is still in the turn and the task of its sample. */
bool rq_sample_is_current(struct rq_worker *worker);

/* What the task on @worker is doing now. Add the CPU time that it has used since the sample. */
rq_doing rq_sample_task(struct rq_worker *worker, uint64_t *cpu_ns);

#endif
