/* inheritance.h - lends each waiter's class to whatever holds it up. */
#ifndef RQ_SCHED_MONITOR_INHERITANCE_H
#define RQ_SCHED_MONITOR_INHERITANCE_H

#include <ringq/types.h>
#include <stdint.h>

/* These are the supervisor's. Work out all loans afresh, and put them into effect.
 * Return: when to do so again. While the runtime @is_idle, nothing can change them. */
uint64_t rq_inheritance_tend(uint64_t now, bool is_idle);

/* During that call: the best class that waits for a handle, a queue, a gate or a parent; or 0. */
rq_qos rq_class_waiting_for(const void *object);

/* The workers have ended. */
void rq_inheritance_stop(void);

#endif
