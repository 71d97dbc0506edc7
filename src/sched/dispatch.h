/* dispatch.h - gets runnables to workers. */
#ifndef RQ_SCHED_DISPATCH_H
#define RQ_SCHED_DISPATCH_H

#include "sched/state.h"

enum {
    RQ_TURNS_BETWEEN_FAIR_ONES = RQ_TUNED(64, 4)
};

/* What is waiting in a class, the most pressing last. */
enum rq_backlog {
    RQ_BACKLOG_NONE,
    RQ_BACKLOG_HELPERS,
    RQ_BACKLOG_LONE, /* one runnable, in the list of a worker that will likely get to it at once */
    RQ_BACKLOG_WORK,
};

/* Look everywhere. With @count_lone false, a lone runnable is overlooked. */
enum rq_backlog rq_class_backlog(struct rq_class *cls, bool count_lone);

/* Whether one more worker may be awake for such a backlog. */
bool rq_class_has_room(struct rq_class *cls, enum rq_backlog backlog);

/* A hint that more are awake than one of its two allowances permits. */
static inline bool rq_class_is_over(struct rq_class *cls, atomic_int *allowance)
{
    return rq_load_relaxed(&cls->awake) > rq_load_relaxed(allowance);
}

/* Return: false if no worker is idle. */
bool rq_class_wake_idle(struct rq_class *cls);

/* After the caller has added work, or stopped looking for it: get another worker if one is due. */
void rq_class_notify(struct rq_class *cls, enum rq_backlog backlog);

/* The caller is about to stop taking turns; have others take what is in its list. */
void rq_worker_abandon_list(struct rq_worker *worker);

/* The same for one that no longer counts as awake, and so must get another. */
void rq_worker_hand_list_over(struct rq_worker *worker);

static inline bool rq_worker_owes_fairness(struct rq_worker *worker)
{
    return worker->tick != rq_load_relaxed(&rq_runtime.tick) ||
           rq_load_relaxed(&worker->turns) % RQ_TURNS_BETWEEN_FAIR_ONES == 0;
}

/* After rq_runlist_reach() and an atomic exchange, whose fence this borrows.
 * Return: the front of @worker's list if it is @wanted and due, or NULL. */
static inline struct rq_runnable *rq_worker_grasp_next(struct rq_worker *worker, bool wanted)
{
    rq_fence_after_lock();
    return rq_runlist_grasp(&worker->runlist, wanted && !rq_worker_owes_fairness(worker));
}

/* Return: the next runnable from @self's own list or its class's, or NULL. */
struct rq_runnable *rq_worker_next(struct rq_worker *self);

/* The same, with @last put behind everything that is waiting. */
struct rq_runnable *rq_worker_next_before(struct rq_worker *self, struct rq_runnable *last);

/* A quick look, which may miss some. */
static inline bool rq_worker_has_other_work(struct rq_worker *worker)
{
    return rq_runlist_count(&worker->runlist) || rq_inbox_has_items(&worker->cls->inbox);
}

/* Whether to end a turn that could go on, for the sake of other work or to shed a worker. */
bool rq_worker_should_yield(struct rq_worker *self);

#endif
