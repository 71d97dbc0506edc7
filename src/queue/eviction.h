/* eviction.h - what a shutdown does to every queue. */
#ifndef RQ_QUEUE_EVICTION_H
#define RQ_QUEUE_EVICTION_H

#include <ringq/stats.h>
#include <stdbool.h>
#include <stdint.h>

struct rq_workload {
    bool busy;          /* some task is due or running, or a queue is pinned */
    uint64_t submitted; /* changes if a task moved to a queue that had already been looked at */
};

/* Have every queue notice the runtime's phase, and resume those that are paused. */
struct rq_workload rq_queues_survey(void);

/* Close every queue and drop its waiting tasks. Each leaves the runtime once it is quiet.
 * @timed_out: the drain did not finish, so tasks that are due are logged and count as cut off. */
void rq_queues_evict(bool timed_out);

/* Log the queues that have running tasks. Return: how many tasks those are. */
uint64_t rq_queues_report_running(void);

struct rq_stopped_tasks {
    uint64_t running, due;
};

/* rq_queue_ask_to_stop() for all. */
struct rq_stopped_tasks rq_queues_ask_to_stop(void);

/* Visit every batch or every dispatcher, also destroyed ones whose memory is still held. So they
 * need no list of their own, whose lock all classes would share. @visit may block. */
void rq_queues_each_owner(rq_queue_kind kind, void (*visit)(void *owner));

#endif
