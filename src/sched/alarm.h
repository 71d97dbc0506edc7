/* alarm.h - a class's deadlines. Only that class's workers arm and cancel them, so no other class
 * ever holds their lock; other threads push a runnable that does it. */
#ifndef RQ_SCHED_ALARM_H
#define RQ_SCHED_ALARM_H

#include "sched/state.h"

/* How long after a deadline the supervisor steps in, if no worker has seen to it. */
#define RQ_ALARM_GRACE_NS RQ_MS(1)

/* Arm a timer that is not armed. Return: 0 or -ENOMEM. */
int rq_alarm_arm(struct rq_worker *worker, struct rq_alarm *timer, uint64_t deadline);

/* The same for one that is never cancelled and pushes its runnable whatever its .wait. Those armed
 * in a row for one deadline share an entry in the heap. */
int rq_alarm_arm_shared(struct rq_worker *worker, struct rq_alarm *timer, uint64_t deadline);

/* Return: false if it has fired, and so its runnable may be on its way. */
bool rq_alarm_cancel(struct rq_worker *worker, struct rq_alarm *timer);

/* Make due at once the timers whose runnables do what @like does. */
void rq_alarms_hasten(struct rq_worker *worker, const struct rq_runnable *like);

/* Move the runnables of due timers to @worker's list. Return: whether there were any. */
bool rq_alarms_fire(struct rq_worker *worker);

/* Whether an idle worker will wake by @deadline. */
bool rq_alarms_are_kept(struct rq_class *cls, uint64_t deadline);

/* Before user code runs: see that some other thread will wake for the earliest deadline. */
void rq_alarms_cover(struct rq_class *cls);

#endif
