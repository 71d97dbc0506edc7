/* eviction.h - what a shutdown does to every queue. */
#ifndef RQ_QUEUE_EVICTION_H
#define RQ_QUEUE_EVICTION_H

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

/* Work that a shutdown would have finished, had its deadline been later. */
enum rq_cut_off {
    RQ_CUT_OFF_TASKS,
    RQ_CUT_OFF_UNITS,
    RQ_CUT_OFF_JOBS,
    RQ_CUT_OFF_KINDS
};

/* Whoever drops such work counts it, before it leaves the runtime. Neither call takes a lock. */
void rq_note_cut_off(enum rq_cut_off kind, uint64_t count);

/* Return: the count since the last call. */
uint64_t rq_take_cut_off(enum rq_cut_off kind);

/* Log the queues that have running tasks. Return: how many tasks those are. */
uint64_t rq_queues_report_running(void);

/* rq_queue_ask_to_stop() for all. Return: about how many of their tasks were running. */
uint64_t rq_queues_ask_to_stop(void);

#endif
