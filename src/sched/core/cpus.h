/* cpus.h - which CPUs each class runs on, and how many of them it may keep busy. */
#ifndef RQ_SCHED_CORE_CPUS_H
#define RQ_SCHED_CORE_CPUS_H

#include <ringq/status.h>

/* Keep the .class_cpus of a checked @config for the next start. The runtime must be stopped. */
void rq_cpus_configure(const rq_config *config);

/* The supervisor, first of all: take on the main thread's affinity, and set the budget. */
void rq_cpus_start(void);

/* The supervisor, whenever it is awake anyway: follow the quota and its own affinity. */
void rq_cpus_follow(uint64_t now);

/* A new worker takes on its class's CPUs, and a child that a worker has forked gives them up. */
void rq_cpus_enter(rq_qos qos);
void rq_cpus_leave(rq_qos qos);

/* How many workers of a class compute at once. Any thread, while the runtime runs. */
int rq_class_cpus(rq_qos qos);

/* Fill in the budget and where it comes from. Likewise. */
void rq_cpus_describe(rq_status *status);

#endif
