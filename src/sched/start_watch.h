/* start_watch.h - reports a task that waits too long to start. The supervisor keeps the time, so
 * the report comes even when no worker is free to fire a timer. */
#ifndef RQ_SCHED_START_WATCH_H
#define RQ_SCHED_START_WATCH_H

#include "base/heap.h"
#include "base/inbox.h"
#include "sched/watch.h"

/* A block from rq_alloc(). The caller sets the first five fields. */
struct rq_start_watch {
    uint64_t limit_ns;
    rq_qos qos;
    bool is_owed; /* the task has a callback of its own, which no backlog of reports may cost it */
    /* As rq_subject_hooks.describe with a callback wanted. It runs at most once. */
    void (*describe)(void *task, struct rq_description *out);
    void *task;

    atomic_uint state;
    struct rq_item item;
    struct rq_heap_node node;
    uint64_t due;
};

/* The task has been accepted, and is due at @due. */
void rq_start_watch_begin(struct rq_start_watch *watch, uint64_t due);

/* It is starting or being dropped. This frees the watch, after which .task is not read. */
void rq_start_watch_end(struct rq_start_watch *watch);

/* The rest are the supervisor's. Report what is late. Return: when the next report may be. */
uint64_t rq_start_watches_check(uint64_t now);
bool rq_start_watches_have_news(void);

/* The process has stood still for this long. */
void rq_start_watches_excuse(uint64_t ns);

/* In a forked child. */
void rq_start_watches_forget(void);

#endif
