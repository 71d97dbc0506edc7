/* worker.h - a worker's life, and how a runnable tells it about each task. */
#ifndef RQ_SCHED_WORKER_H
#define RQ_SCHED_WORKER_H

#include "base/clock.h"
#include "sched/alarm.h"
#include "sched/dispatch.h"
#include "sched/poller.h"
#include "sched/supervisor.h"

enum {
    RQ_TASKS_PER_TURN = RQ_TUNED(256, 4),
    RQ_THREAD_NAME_SIZE = 16
};

/* The body of a worker's thread. The supervisor has counted it as awake and searching. */
void *rq_worker_main(void *worker);

void rq_worker_name(const struct rq_worker *worker, char name[RQ_THREAD_NAME_SIZE]);

static inline void rq_turn_begin(struct rq_worker *worker)
{
    rq_add_relaxed(&worker->turns, 1);
    if (rq_unlikely(rq_load_relaxed(&worker->stalled)))
        rq_store_relaxed(&worker->stalled, false);
    if (rq_unlikely(rq_load_relaxed(&worker->cls->next_deadline) != RQ_FOREVER))
        rq_alarms_cover(worker->cls);
    if (rq_unlikely(rq_load_relaxed(&worker->cls->hands_over_watch)) &&
        rq_poller_is_unwatched(worker->cls))
        rq_class_notify(worker->cls, RQ_BACKLOG_WORK); /* it will find none, and watch */
}

/* User code is about to run. @subject describes it and stays valid until rq_task_forget(). */
static inline void rq_task_begin(struct rq_worker *worker, struct rq_subject *subject,
                                 uint64_t limit_ns)
{
    /* All three pair with the supervisor's reads in watchdog.c. */
    rq_store_release(&worker->watch.subject, subject);
    rq_store_release(&worker->watch.limit_ns, limit_ns);
    rq_store_release(&worker->watch.progress, rq_load_relaxed(&worker->watch.progress) + 1);
    rq_supervisor_ask(rq_pace_for_limit(limit_ns));
}

void rq_task_end_unusually(struct rq_worker *worker);

/* @worker is the subject's: a task that was suspended may have moved. */
static inline void rq_task_end(struct rq_worker *worker)
{
    if (rq_unlikely((worker->resumed | worker->orphaned) || worker->keepsake))
        rq_task_end_unusually(worker);
    rq_store_release(&worker->watch.progress, rq_load_relaxed(&worker->watch.progress) + 1);
}

/* Call after rq_task_end() and then an rq_lock(), whose fence this borrows. */
static inline void rq_task_forget(struct rq_worker *worker)
{
    rq_fence_after_lock();
    rq_watch_forget(&worker->watch);
}

/* rq_lock(), for a runnable that is about to return: the lock's fence also pays for taking the
 * worker's next runnable. Return: that, or NULL. No other worker can take it now, so the caller
 * must not block before it either returns it or pushes it again. */
static inline struct rq_runnable *rq_lock_and_take_next(struct rq_lock *lock,
                                                        struct rq_worker *worker)
{
    rq_runlist_reach(&worker->runlist);
    bool locked = rq_try_lock(lock);
    struct rq_runnable *next = rq_worker_grasp_next(worker, locked);
    if (rq_unlikely(!locked))
        rq_lock_contended(lock);
    return next;
}

/* Whether a runnable that has run @tasks in this turn should push itself again and return. */
static inline bool rq_turn_is_over(struct rq_worker *worker, unsigned tasks)
{
    return rq_unlikely(tasks % RQ_TASKS_PER_TURN == 0 ||
                       worker->tick != rq_load_relaxed(&rq_runtime.tick)) &&
           rq_worker_should_yield(worker);
}

#endif
