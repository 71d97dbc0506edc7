/* park.h - puts the calling strand to sleep. Only src/sched/task calls the first two. */
#ifndef RQ_SCHED_CORE_PARK_H
#define RQ_SCHED_CORE_PARK_H

#include "sched/core/wake.h"

/* Sleep until the strand's open wait has been claimed and woken; see wake.h. At @deadline the
 * strand's own alarm claims it. @waker is the class that will likely end the wait, or RQ_QOS_UNSET.
 * Return: 0, or the winner's cause as a negative errno. */
int rq_park(struct rq_strand *strand, uint64_t deadline, rq_qos waker);

/* Send the calling fiber to the back of the work of class @qos. Its own class must be that of its
 * pool again before its runnable returns. */
void rq_park_requeue(struct rq_strand *fiber, rq_qos qos);

/* Around a blocking system call: if the caller is a worker, another takes its place meanwhile. */
void rq_worker_step_aside(struct rq_strand *strand);
void rq_worker_step_back(struct rq_strand *strand);

/* While it is metered, a fiber pays two system calls for each suspension. */
void rq_meter_cpu(struct rq_strand *strand, bool is_on);

/* A clock of the CPU time of the caller's metered strand, on whichever threads it has run. */
uint64_t rq_metered_cpu_ns(struct rq_strand *strand);

#endif
