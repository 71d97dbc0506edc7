/* raise.h - gets the kernel to run a worker that a higher class waits for. */
#ifndef RQ_SCHED_CORE_RAISE_H
#define RQ_SCHED_CORE_RAISE_H

#include "sched/core/worker.h"

/* The supervisor: in this round, @worker is owed class @qos. */
void rq_raise_request(struct rq_worker *worker, rq_qos qos);

/* The supervisor, at the end of a round: meet its requests, and undo all earlier ones.
 * Return: whether there were any. */
bool rq_raise_apply(uint64_t now);

/* Whether a worker's thread can be raised, by its nice value or its group's weight. */
bool rq_can_raise(void);

/* A worker gives up a raised nice value at once. If it is still owed one, it gets it back. */
void rq_raise_end_own(struct rq_worker *self);

/* In a forked child; @self is the worker that forked it, or NULL. */
void rq_raise_forget(struct rq_worker *self);

#endif
