/* eviction.h - what a shutdown does to every queue. */
#ifndef RQ_QUEUE_EVICTION_H
#define RQ_QUEUE_EVICTION_H

#include <stdbool.h>
#include <stdint.h>

struct rq_workload {
    bool busy;          /* some task is due or running */
    uint64_t submitted; /* changes if a task moved to a queue that had already been looked at */
};

/* Have every queue notice the runtime's phase, and resume those that are paused. */
struct rq_workload rq_queues_survey(void);

/* Close every queue and drop its waiting tasks. Each leaves the runtime once it is quiet. */
void rq_queues_evict(void);

/* Log the queues that have running tasks. Return: how many tasks those are. */
uint64_t rq_queues_report_running(void);

#endif
