/* staffing.h - how many workers a class has. Only the supervisor calls these. */
#ifndef RQ_SCHED_STAFFING_H
#define RQ_SCHED_STAFFING_H

#include "sched/state.h"

struct rq_staffing {
    bool active;  /* something runs, waits, or has run since the last call */
    bool backlog; /* something waits */
    bool pressed; /* work waits behind stuck workers, so look again soon */
};

void rq_staffing_start(struct rq_class *cls);

/* Look at the class's workers and wake or start one if needed. @span is the time since the last
 * tick, or 0 if this call is not a tick. */
struct rq_staffing rq_staff(struct rq_class *cls, uint64_t now, uint64_t span);

/* End every worker. The runtime is stopping. */
void rq_staffing_stop(struct rq_class *cls);

#endif
