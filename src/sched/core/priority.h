/* priority.h - turns classes into nice values and I/O priorities. */
#ifndef RQ_SCHED_CORE_PRIORITY_H
#define RQ_SCHED_CORE_PRIORITY_H

#include <ringq/status.h>

/* The supervisor, first of all: take on the baseline, which every other thread inherits from it. */
void rq_priority_start(void);

/* The supervisor, before it starts a worker: if that is the class's first, choose the class's nice
 * value, and make room for it. */
void rq_priority_admit(rq_qos newcomer);

/* A new worker takes on its class's priority. */
void rq_priority_enter(rq_qos qos);

/* The I/O priority of a class, as ioprio_set() and a ring's read or write take it. It needs no
 * privilege. 0, also for RQ_QOS_UNSET, leaves the thread's own. Any thread, while the runtime runs.
 */
uint16_t rq_priority_io(rq_qos qos);

/* For a thread that runs the program's callbacks, and a child forked by one of the runtime's: take
 * on the program's own priority, as far as the kernel allows. A raised one can always be given up.
 */
void rq_priority_leave(void);

/* Whether a thread can be given the nice value of a higher class. */
bool rq_priority_can_raise(void);

/* Give a worker's thread, or with 0 the caller, the priority of class @qos. */
void rq_priority_assign(int tid, rq_qos qos);

/* Fill in the nice values and slices. Any thread, while the runtime runs. */
void rq_priority_describe(rq_status *status);

#endif
