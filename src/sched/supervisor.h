/* supervisor.h - the thread that keeps time, starts workers and runs no user code. */
#ifndef RQ_SCHED_SUPERVISOR_H
#define RQ_SCHED_SUPERVISOR_H

#include "sched/state.h"

/* Return: 0, or a negative errno with its cause recorded. */
int rq_supervisor_start(void);

/* End it, and before it every other thread of the runtime. They must all be out of work. */
void rq_supervisor_stop(void);

/* Have it look at everything now. Any thread. */
void rq_supervisor_alert(void);

/* Work is about to run: see that it ticks. The caller has first made the work visible, by
 * counting itself awake or by pushing it; that pairs with the supervisor's doze(). */
static inline void rq_supervisor_rouse(void)
{
    if (rq_unlikely(atomic_load(&rq_runtime.dormant)))
        rq_supervisor_alert();
}

#endif
