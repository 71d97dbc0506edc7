/* pool_sizing.h - how many workers a class has. Only the supervisor calls the first two. */
#ifndef RQ_SCHED_MONITOR_POOL_SIZING_H
#define RQ_SCHED_MONITOR_POOL_SIZING_H

#include <ringq/types.h>

struct rq_pool_load {
    bool active;  /* something runs, waits, or has run since the last call */
    bool backlog; /* something waits */
    bool pressed; /* work waits behind stuck workers, or could behind a lone one: look again soon */
};

void rq_pool_sizing_start(rq_qos qos);

/* Look at the class's workers, and wake or start one if needed. @span is the time since the last
 * tick, or 0 if this call is not a tick. */
struct rq_pool_load rq_pool_size(rq_qos qos, uint64_t now, uint64_t span);

/* How many workers were last seen blocked in the kernel. */
int rq_pool_blocked(rq_qos qos);

#endif
