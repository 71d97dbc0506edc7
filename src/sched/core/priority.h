/* priority.h - turns classes into nice values and I/O priorities. */
#ifndef RQ_SCHED_CORE_PRIORITY_H
#define RQ_SCHED_CORE_PRIORITY_H

#include <ringq/status.h>

/* The supervisor, first of all: take on the baseline, which every other thread inherits from it. */
void rq_priority_start(void);

/* The supervisor, before it starts a worker: if that is the class's first, choose the class's nice
 * value, and make room for it. */
void rq_priority_admit(rq_qos newcomer);

/* The supervisor: undo that for a class that has no more work. Its workers get .must_retire, as do
 * those of lower classes that cannot return to their nice values. The caller must wake them. */
void rq_priority_dismiss(rq_qos qos);

bool rq_priority_is_admitted(rq_qos qos);

/* Return: the highest class below @upper that has stepped down, with its value in *@nice; or 0. */
rq_qos rq_priority_demoted_below(rq_qos upper, int *nice);

/* Queues count while they keep the runtime running, and only in the classes above default. */
void rq_priority_add_queue(rq_qos qos);
void rq_priority_remove_queue(rq_qos qos);
bool rq_priority_has_queues(rq_qos qos);

/* A new thread takes on its class's priority. Return: false if the class has just gone back to a
 * nice value that this thread can no longer have. */
bool rq_priority_enter(rq_qos qos);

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

/* The flags for rq_nice_enter() of a class's workers. */
unsigned rq_priority_flags(rq_qos qos);

/* Fill in the policies, nice values and slices. Any thread, while the runtime runs. */
void rq_priority_describe(rq_status *status);

#endif
