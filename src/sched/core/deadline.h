/* deadline.h - sees to it that some thread wakes for a class's next alarm.
 *
 * One idle worker, the timer owner, sleeps with a timeout SQE for it. Busy workers look between
 * turns. The supervisor backs them up with an SQE of its own, so that no deadline depends on the
 * ring of a thread that is running user code. */
#ifndef RQ_SCHED_CORE_DEADLINE_H
#define RQ_SCHED_CORE_DEADLINE_H

#include "sched/core/alarm.h"

struct rq_alarms *rq_class_alarms(rq_qos qos);

/* Call with no lock held, after rq_alarm_advance() has changed the class's next deadline. */
void rq_deadline_announce(rq_qos qos);

/* Whether an idle worker will wake for the class's next deadline. */
bool rq_deadline_has_owner(rq_qos qos);

/* If none will, have the supervisor do so. A worker calls this before it runs user code. */
void rq_deadline_cover(rq_qos qos);

#endif
