/* inversion.h - reports a task that a higher class waits for, and that still gets no CPU. */
#ifndef RQ_SCHED_MONITOR_INVERSION_H
#define RQ_SCHED_MONITOR_INVERSION_H

#include "sched/core/strand.h"

/* The supervisor, in each round in which @borrower is owed class @qos. */
void rq_inversion_check(struct rq_strand *borrower, rq_qos qos, uint64_t now);

#endif
