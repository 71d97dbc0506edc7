/* snapshot.h - one task, as far as the supervisor can describe it without blocking. */
#ifndef RQ_SCHED_MONITOR_SNAPSHOT_H
#define RQ_SCHED_MONITOR_SNAPSHOT_H

#include "os/unwind.h"
#include "sched/core/pool.h"
#include "sched/task/context.h"

struct rq_task_snapshot {
    rq_overrun overrun; /* without its strings, until rq_format_snapshot() */
    struct rq_description about;
    uint64_t taken_at;
    struct rq_worker *worker; /* the thread that the task is on, or NULL if it is on none */
    uint64_t turns, progress; /* that worker's and that task's, at the time */
    char queue_name[RQ_NAME_MAX + 1], task_name[RQ_NAME_MAX + 1];
    char thread_name[RQ_THREAD_NAME_SIZE];
};

/* The supervisor: note when the task at @progress began at the latest, if it is new. */
void rq_watch_note_seen(struct rq_watch *watch, uint64_t progress);

/* Begin a snapshot from its .about, while the strings of that are valid. */
void rq_task_snapshot_begin(struct rq_task_snapshot *snapshot);

/* The supervisor, with @watch pinned. @is_overrun is as for rq_context_ops.describe. */
void rq_task_snapshot_take(struct rq_task_snapshot *snapshot, struct rq_watch *watch,
                           bool is_overrun);

/* Likewise. Return: a block for rq_free(), or NULL if the strand is no suspended fiber. */
struct rq_stack_copy *rq_copy_suspended_stack(struct rq_strand *strand);

/* Any thread: whether the task is still where the snapshot found it, on .worker. */
bool rq_task_snapshot_is_current(const struct rq_task_snapshot *snapshot);

#endif
