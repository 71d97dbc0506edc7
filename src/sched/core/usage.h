/* usage.h - the CPU time of a worker's threads, past and present. Zero is none. */
#ifndef RQ_SCHED_CORE_USAGE_H
#define RQ_SCHED_CORE_USAGE_H

#include "sched/core/worker.h"

struct rq_usage {
    uint64_t cpu_ns, run_delay_ns;
};

/* Any thread: add the worker's figures to @sum. They never fall. It reads a file of /proc. */
void rq_usage_add(struct rq_worker *worker, struct rq_usage *sum);

/* On the worker's thread, once it has cleared its .tid. */
void rq_usage_retire(struct rq_worker *worker);

#endif
