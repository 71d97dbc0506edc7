/* turn.h - a turn is one call of a runnable. This decides what a worker runs next, and when a
 * runnable should end its turn for the sake of others. */
#ifndef RQ_SCHED_CORE_TURN_H
#define RQ_SCHED_CORE_TURN_H

#include "sched/core/ticker.h"
#include "sched/core/worker.h"

/* Return: the next runnable from the worker's own queue or its class's, or NULL. */
struct rq_runnable *rq_worker_next(struct rq_worker *worker);

/* Put a @fiber that has yielded behind the other work. Return: what runs next, perhaps itself. */
struct rq_runnable *rq_worker_next_after_yield(struct rq_worker *worker, struct rq_runnable *fiber);

/* Call before each runnable. */
void rq_turn_begin(struct rq_worker *worker);

/* A quick look, which may miss some. */
bool rq_worker_has_other_work(struct rq_worker *worker);

/* Whether to end a turn that could go on, for the sake of other work or to shed a worker. */
bool rq_worker_should_yield(struct rq_worker *worker);

/* Since the worker last looked for other work. */
static inline bool rq_has_ticked(const struct rq_worker *worker)
{
    return worker->tick != rq_load_relaxed(&rq_ticker.tick);
}

/* Return: how many the worker has now done. */
static inline uint64_t rq_count_operation(struct rq_worker *worker)
{
    uint64_t count = rq_load_relaxed(&worker->operations) + 1;
    rq_store_relaxed(&worker->operations, count);
    return count;
}

/* Call after each task. Return: whether a runnable that has run @tasks in this turn should push
 * itself again and return. */
static inline bool rq_turn_is_over(struct rq_worker *worker, unsigned tasks)
{
    rq_count_operation(worker);
    return rq_unlikely(tasks % RQ_TASKS_PER_SLICE == 0 || rq_has_ticked(worker)) &&
           rq_worker_should_yield(worker);
}

#endif
