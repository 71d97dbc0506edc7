/* watchdog.h - finds tasks that are past their limits. */
#ifndef RQ_SCHED_WATCHDOG_H
#define RQ_SCHED_WATCHDOG_H

#include "sched/state.h"

/* Take the default limit from the environment. Return: 0 or -EINVAL. */
int rq_watchdog_read_environment(void);

/* The supervisor: report what is overdue. Return: when the next report may be. */
uint64_t rq_watchdog_check(struct rq_class *cls);

/* The same for tasks that wait to start. */
uint64_t rq_watchdog_check_starts(void);

/* @fiber's watch has just begun, or begun anew. */
void rq_watchdog_note_fiber(struct rq_fiber *fiber);

/* In a forked child. */
void rq_watchdog_forget(void);

#endif
