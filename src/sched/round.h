/* round.h - a worker's turns from one batch of ready fibers to the next.
 *
 * A worker that expects a batch to be brief becomes its class's minder. It keeps the fibers to
 * itself and will soon look for more, so no other is woken. The supervisor ends that if it turns
 * out to be stuck. */
#ifndef RQ_SCHED_ROUND_H
#define RQ_SCHED_ROUND_H

#include "sched/state.h"

/* The batch is in @self's list. Either it minds them, which needs @may_mind, or it gets help. */
void rq_round_begin(struct rq_worker *self, bool may_mind);

/* Learn how long the turns have taken. */
void rq_round_end(struct rq_worker *self);

static inline bool rq_round_is_minder(struct rq_worker *worker)
{
    return rq_load_relaxed(&worker->cls->minder) == worker;
}

static inline void rq_round_stop_minding(struct rq_worker *self)
{
    if (rq_round_is_minder(self))
        rq_store_relaxed(&self->cls->minder, NULL);
}

/* The supervisor, each tick. */
void rq_round_tend(struct rq_class *cls);

#endif
