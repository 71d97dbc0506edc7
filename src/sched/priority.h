/* priority.h - turns classes into nice values. */
#ifndef RQ_SCHED_PRIORITY_H
#define RQ_SCHED_PRIORITY_H

#include "sched/state.h"

#include <ringq/status.h>

/* A class's name in at most seven letters, for its threads' names. */
const char *rq_class_label(rq_qos qos);

/* Fill in the defaults of the class table, and turn RQ_NICE_OWN into 0.
 * Return: 0, or -EINVAL with its cause recorded. */
int rq_priority_complete(rq_config *config);

/* Return: 0 if @weight is one, or is 0; else -EINVAL, with a cause that names @whose it is. */
int rq_weight_check(const char *whose, int weight);

/* The supervisor, first of all: take on the baseline, which every other thread inherits from it. */
void rq_priority_start(void);

/* The supervisor, before a class's first worker: choose its nice value, and make room for it. */
void rq_priority_admit(struct rq_class *newcomer);

/* A new worker takes on its class's priority. */
void rq_priority_enter(struct rq_class *cls);

/* In a child forked by one of the runtime's threads: take on the program's own priority, as far as
 * the kernel allows. It always allows giving up a raised one. */
void rq_priority_leave(void);

/* Fill in the nice values and slices. Any thread, while the runtime runs. */
void rq_priority_describe(rq_status *status);

#endif
