/* priority.h - turns classes into nice values. */
#ifndef RQ_SCHED_PRIORITY_H
#define RQ_SCHED_PRIORITY_H

#include "sched/state.h"

/* A class's name in at most seven letters, for its threads' names. */
const char *rq_class_label(rq_qos qos);

/* The supervisor, first of all: take on the baseline, which every other thread inherits from it. */
void rq_priority_start(void);

/* The supervisor, before a class's first worker: choose its nice value, and make room for it. */
void rq_priority_admit(struct rq_class *newcomer);

/* A new worker takes on its class's priority. */
void rq_priority_enter(struct rq_class *cls);

#endif
