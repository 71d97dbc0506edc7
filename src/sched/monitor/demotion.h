/* demotion.h - where higher classes cannot rise, lower ones step down. This undoes that once the
 * higher ones have neither queues nor work. */
#ifndef RQ_SCHED_MONITOR_DEMOTION_H
#define RQ_SCHED_MONITOR_DEMOTION_H

#include <stdint.h>

/* For the supervisor. Return: when it must call again, if nothing runs until then. */
uint64_t rq_demotions_tend(uint64_t now);

#endif
