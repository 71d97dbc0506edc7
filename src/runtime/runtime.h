/* runtime.h - the steps by which the runtime starts and stops. */
#ifndef RQ_RUNTIME_RUNTIME_H
#define RQ_RUNTIME_RUNTIME_H

#include "sched/core/lifecycle.h"

/* For rq_hooks.start_runtime. */
int rq_runtime_start_and_join(void);

/* Return: 0, or -EDEADLK if the runtime cannot stop before the caller has returned. */
int rq_runtime_check_may_stop(void);

/* The phase only advances, until the runtime stops. Return: whether the runtime is running. */
bool rq_runtime_enter_phase(enum rq_phase phase);

/* Return: whether it is stopped now. */
bool rq_runtime_try_stop(void);

#endif
