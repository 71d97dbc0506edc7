/* class_limits.h - a class's cap and stack size: its own, or else those that all classes share. */
#ifndef RQ_SCHED_CLASS_LIMITS_H
#define RQ_SCHED_CLASS_LIMITS_H

#include "sched/state.h"

int rq_class_max_threads(const struct rq_class *cls);
size_t rq_class_stack_size(const struct rq_class *cls);

#endif
