/* clock_jump.h - tells timers when the wall clock or the boot clock has jumped against the
 * monotonic one: when the time has been set, or the machine has resumed. */
#ifndef RQ_SYNC_CLOCK_JUMP_H
#define RQ_SYNC_CLOCK_JUMP_H

#include "base/list.h"
#include "queue/series.h"

struct rq_jump_listener {
    struct rq_link link;
    struct rq_series *series; /* whose tick is hastened at each jump; NULL unless it listens */
    rq_qos qos;
};

/* Call both without the series' lock. A worker of class @qos watches, and the runtime is kept
 * running. Return: 0, or a negative errno with its cause recorded. */
int rq_jump_listen(struct rq_jump_listener *listener, struct rq_series *series, rq_qos qos);
void rq_jump_unlisten(struct rq_jump_listener *listener); /* if it listens */

/* In a forked child. */
void rq_jumps_forget(void);

#endif
