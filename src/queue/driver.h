/* driver.h - drivers, for a shutdown. */
#ifndef RQ_QUEUE_DRIVER_H
#define RQ_QUEUE_DRIVER_H

#include <stdint.h>

/* A thread that is in rq_shutdown() cannot run its drivers, so this runs their due tasks for it.
 * Return: whether any ran, or -EDEADLK if one is due that the caller may not run. */
int rq_drivers_run_own(uint64_t deadline);

#endif
