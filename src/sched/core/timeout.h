/* timeout.h - ends a suspended fiber's wait at its deadline. */
#ifndef RQ_SCHED_CORE_TIMEOUT_H
#define RQ_SCHED_CORE_TIMEOUT_H

#include "sched/core/internal.h"

void rq_timeouts_init(struct worker *worker);

/* @carrier is the caller's worker, which is about to suspend @fiber. */
void rq_timeout_arm(struct worker *carrier, struct fiber *fiber, uint64_t deadline);

/* From any worker, with the same @carrier. Once it returns, the timeout ends no later wait. */
void rq_timeout_cancel(struct worker *carrier, struct fiber *fiber);

#endif
