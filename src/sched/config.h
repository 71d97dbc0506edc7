/* config.h - the runtime's settings. Calls that can fail return 0, or -EINVAL with its cause. */
#ifndef RQ_SCHED_CONFIG_H
#define RQ_SCHED_CONFIG_H

#include "os/budget.h"

#include <ringq/runtime.h>

int rq_config_check(const rq_config *config);

/* Fill in what a checked @config leaves to the environment and to the defaults. */
int rq_config_settle(rq_config *config, struct rq_budget budget);

/* What that would make of .cpus. */
int rq_config_cpus(const rq_config *config, struct rq_budget budget);

/* @weight may be 0. @whose is for the cause. */
int rq_weight_check(const char *whose, int weight);

/* A class's name in at most seven letters, for its threads' names. */
const char *rq_class_label(rq_qos qos);

#endif
