/* crowding.h - finds out when one worker gets more done than several.
 *
 * Tiny tasks and fibers that keep handing each other work can spend most of their time in fetching
 * cache lines from each other's CPUs. No rule can tell that beforehand, so the supervisor measures:
 * now and then it tries the other way for one tick, and keeps to the faster. */
#ifndef RQ_SCHED_MONITOR_CROWDING_H
#define RQ_SCHED_MONITOR_CROWDING_H

#include <stdbool.h>
#include <stdint.h>

/* Zero is the start. */
struct rq_crowding {
    bool is_alone;                /* one worker is to run until the next tick */
    bool is_trial;                /* that is the way that has been slower */
    int workers;                  /* how many it last cut down to one */
    double alone_ns, together_ns; /* for each operation, when last measured */
    uint64_t alone_since;
    uint64_t rest_ns; /* from the latest return of all workers to the next trial */
    uint64_t next_trial;
};

/* Call at each tick. In the @span since the last, the class has done @operations, and @workers are
 * awake. @operations is 0 if one of them is stuck. */
void rq_crowding_tick(struct rq_crowding *crowding, uint64_t operations, int workers, uint64_t now,
                      uint64_t span);

#endif
