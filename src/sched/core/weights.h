/* weights.h - gives each class a cgroup with a CPU weight, if the program asks for that. */
#ifndef RQ_SCHED_CORE_WEIGHTS_H
#define RQ_SCHED_CORE_WEIGHTS_H

#include <ringq/status.h>

/* A thread's group is its class, or one of these. */
#define RQ_GROUP_PROGRAM RQ_QOS_UNSET
#define RQ_GROUP_SERVICE RQ_QOS_END

/* These four run under the lifecycle lock; the first two while the runtime has no threads.
 * If weights are wanted and cannot be had, the start logs why and goes on without. */
void rq_weights_start(const rq_config *config);
void rq_weights_stop(void);
void rq_weights_exit(void);
void rq_weights_forget(void);

/* A new thread moves itself, before the supervisor can see it: a move may sleep. */
void rq_weights_enter(int group);

bool rq_weights_are_in_effect(void);

/* The supervisor: give the group of class @qos the weight of class @lender, or with 0 its own. */
void rq_weights_lend(rq_qos qos, rq_qos lender);

/* While there is one thread: the helper of isolated batches, or 0. It moves with the program. */
void rq_weights_set_companion(int pid);

/* Move a new process of that helper's into a class's group, while the runtime runs. */
void rq_weights_admit(rq_qos qos, int pid);

/* The caller keeps the runtime running. */
void rq_weights_describe(rq_status *status);

#endif
