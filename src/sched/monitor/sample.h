/* sample.h - what the supervisor has seen of each worker. Only the supervisor calls these. */
#ifndef RQ_SCHED_MONITOR_SAMPLE_H
#define RQ_SCHED_MONITOR_SAMPLE_H

#include "sched/core/worker.h"

#include <ringq/watchdog.h>

struct rq_cpu_mark {
    uint64_t at, cpu_ns; /* a reading of a thread's CPU clock; .at is 0 if there is none */
};

struct rq_sample {
    const struct rq_strand *strand; /* only compared: it may be gone */
    uint64_t progress, turns, operations;
    enum rq_activity activity;
    bool is_blocked;                /* its tasks sleep in the kernel, outside ringq */
    bool counts_as_blocked;         /* it is, and became so in a task */
    bool has_switched;              /* to another strand, since the tick before */
    uint64_t sleeps, steps;         /* its thread's count when last read, and its steps since */
    unsigned give_ups;              /* how many of this task's waits have been made to fail */
    struct rq_cpu_mark latest;      /* in this task or an earlier one */
    struct rq_cpu_mark first;       /* in this task */
    struct rq_cpu_mark runnable[2]; /* the task has not been seen asleep since; the older first */
    uint64_t quiet_since;           /* it has used next to no CPU time since then */
};

/* What one tick has found in a class. No worker is both blocked and computing. */
struct rq_census {
    int blocked;           /* in a task */
    int newly_blocked;     /* those of .blocked that were not at the tick before */
    int computing;         /* for long, in one task */
    int computing_helpers; /* those of .computing that came as helpers */
    uint64_t operations;   /* since the last tick; see rq_worker */
    bool has_stuck;        /* an awake worker has done none */
    bool is_active;        /* a worker is awake, or has been */
    bool has_tasks;        /* one is awake in a task, or has begun or ended one */
    bool has_begun_turn;
};

struct rq_sample *rq_sample_of(const struct rq_worker *worker);

/* Take new samples of a class's workers, @span after the last. */
struct rq_census rq_sample_class(rq_qos qos, uint64_t now, uint64_t span);

/* Whether @worker is still in the turn and the task of its sample. */
bool rq_sample_is_current(struct rq_worker *worker);

/* What the task on @worker is doing now. Add the CPU time that it has used since the sample. */
rq_doing rq_sample_task(struct rq_worker *worker, uint64_t *cpu_ns);

#endif
