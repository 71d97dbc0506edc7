/* driver.h - drivers, for a shutdown. */
#ifndef RQ_QUEUE_DRIVER_H
#define RQ_QUEUE_DRIVER_H

#include <stdint.h>

/* A shutdown keeps its caller from the drivers that it runs, so it runs their due tasks itself.
 * Return: whether any ran, or -EDEADLK if one is due that the caller may not run. */
int rq_drivers_run_own(uint64_t deadline);

#endif
