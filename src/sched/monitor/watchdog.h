/* watchdog.h - finds running and suspended tasks that are past their limits. */
#ifndef RQ_SCHED_MONITOR_WATCHDOG_H
#define RQ_SCHED_MONITOR_WATCHDOG_H

#include "sched/core/strand.h"

#include <ringq/watchdog.h>

/* The supervisor: report what is overdue at @now. If it @is_idle, it wants to sleep for long, and
 * alarms that ended tasks have left behind are cleared first. Return: when to call this again.
 * Both times are on the watch clock. */
uint64_t rq_watchdog_check(uint64_t now, bool is_idle);

/* For rq_hooks.end_overrun. */
void rq_watchdog_end_overrun(struct rq_watch *watch, rq_doing how, bool was_logged);

#endif
