/* task_list.h - lists the tasks that have started and not ended. */
#ifndef RQ_SCHED_MONITOR_TASK_LIST_H
#define RQ_SCHED_MONITOR_TASK_LIST_H

#include "sched/monitor/snapshot.h"

struct rq_listed_task {
    struct rq_item item;
    struct rq_task_snapshot snapshot;
};

struct rq_task_list {
    struct rq_chain tasks; /* each is for rq_free() */
    size_t left_out;       /* for want of memory, or fibers beyond a limit */
};

/* Any thread but the supervisor, for whose answer it waits. */
struct rq_task_list rq_task_list_get(void);

/* The supervisor. */
void rq_task_lists_answer(void);

/* In a forked child. */
void rq_task_lists_forget(void);

#endif
