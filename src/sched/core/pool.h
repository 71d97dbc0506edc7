/* pool.h - a class's worker threads. The supervisor decides how many there are; this starts and
 * stops them, and tells it what it needs to know. */
#ifndef RQ_SCHED_CORE_POOL_H
#define RQ_SCHED_CORE_POOL_H

#include "sched/core/worker.h"

#include <ringq/runtime.h>
#include <ringq/stats.h>
#include <stdio.h>

enum {
    RQ_THREAD_NAME_SIZE = 16
};

static inline void rq_worker_name(const struct rq_worker *worker, char name[RQ_THREAD_NAME_SIZE])
{
    static const char *const labels[RQ_QOS_END] = {
        [RQ_QOS_BACKGROUND] = "backgnd",       [RQ_QOS_UTILITY] = "utility",
        [RQ_QOS_DEFAULT] = "default",          [RQ_QOS_USER_INITIATED] = "userini",
        [RQ_QOS_DEADLINE_REQUEST] = "request", [RQ_QOS_USER_INTERACTIVE] = "interac"};
    (void)snprintf(name, RQ_THREAD_NAME_SIZE, "rq-%.7s-%u", labels[worker->qos],
                   (unsigned)worker->index % RQ_THREADS_MAX);
}

/* The strand of a worker's own thread, and what that sleeps on. */
struct rq_strand *rq_worker_home(struct rq_worker *worker);
struct rq_sleeper *rq_worker_sleeper(struct rq_worker *worker);

/* One look at a class, which any thread may take. */
struct rq_pool_counts {
    int threads, awake, parked, searching;
    bool has_work;    /* something waits, other than helpers */
    bool has_backlog; /* something waits, perhaps only helpers */
    bool has_room;    /* one more worker may be awake for that */
};

/* With @count_lone false, it overlooks a lone runnable that a worker has pushed to itself. */
struct rq_pool_counts rq_pool_counts(rq_qos qos, bool count_lone);

/* The rest are the supervisor's. */
void rq_pool_open(rq_qos qos);

/* How many workers may be awake, and how many of them may take up helpers. */
void rq_pool_set_limits(rq_qos qos, int max_active, int max_helping);

/* Return: whether a pusher has found no idle worker since the last call. */
bool rq_pool_take_request(rq_qos qos);

/* @worker has been in one turn for a whole tick, so others should take over its queue. */
void rq_pool_mark_stalled(struct rq_worker *worker);

/* Return: false if no worker is idle. */
bool rq_pool_wake_worker(rq_qos qos);

/* Return: 0 or a negative errno. */
int rq_pool_start_worker(rq_qos qos);

/* Keep searches out of the slots of workers that have retired. */
void rq_pool_trim(rq_qos qos);

/* End every worker. The runtime is stopping. */
void rq_pool_close(rq_qos qos);

/* In a forked child. */
void rq_pool_forget(rq_qos qos);

#endif
