/* dispatch.h - what waits in a class, and whether a worker must be woken for it. */
#ifndef RQ_SCHED_CORE_DISPATCH_H
#define RQ_SCHED_CORE_DISPATCH_H

#include "sched/core/internal.h"

/* The most pressing last. */
enum backlog {
    NO_BACKLOG,
    HELPERS_WAIT,
    ONE_WAITS, /* in the queue of a worker that will likely get to it at once */
    WORK_WAITS,
};

/* Look everywhere. With @count_lone false, ONE_WAITS is overlooked. */
enum backlog rq_class_backlog(struct class *cls, bool count_lone);

/* Whether one more worker may be awake for such a backlog. */
bool rq_class_has_room(struct class *cls, enum backlog backlog);

/* As rq_sched_push() for each, but no worker is woken before all can be taken. */
void rq_sched_push_all(rq_qos qos, struct rq_chain runnables);

/* Return: false if no worker is idle. */
bool rq_class_wake_idle(struct class *cls);

/* After the caller has added work, or stopped looking for it: get another worker if one is due. */
void rq_class_notify(struct class *cls, enum backlog backlog);

/* The worker is about to stop taking turns, so others must take what is in its queue. */
void rq_worker_abandon_queue(struct worker *worker);

/* A hint that more are awake than one of the class's two limits permits. */
static inline bool is_over(struct class *cls, atomic_int *limit)
{
    return rq_load_relaxed(&cls->awake) > rq_load_relaxed(limit);
}

/* The end of a worker that has forked could signal its child, so that one stays. */
static inline bool must_retire(const struct rq_worker *worker)
{
    return rq_unlikely(atomic_load(&worker->must_retire)) && !worker->has_forked;
}

static inline bool has_helpers(struct class *cls)
{
    return rq_inbox_has_items(&cls->helper_inbox) || rq_run_queue_fenced_count(&cls->helpers);
}

#endif
