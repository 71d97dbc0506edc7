/* supervisor.h - the thread that sizes the pools and keeps the watchdog. It runs no user code.
 * sched/core/ticker.h has what other threads share with it. */
#ifndef RQ_SCHED_MONITOR_SUPERVISOR_H
#define RQ_SCHED_MONITOR_SUPERVISOR_H

/* Return: 0, or a negative errno with its cause recorded. */
int rq_supervisor_start(void);

/* End it, and before it every other thread of the runtime. They must all be out of work. */
void rq_supervisor_stop(void);

/* In a forked child: drop all that it and the other threads were using. */
void rq_supervisor_forget(void);

#endif
