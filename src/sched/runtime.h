/* runtime.h - keeps the runtime running for those who use it. */
#ifndef RQ_SCHED_RUNTIME_H
#define RQ_SCHED_RUNTIME_H

#include "os/budget.h"

#include <stdbool.h>

/* Start the runtime if need be, and count one more user. Once it runs this takes no lock.
 * Return: 0, or a negative errno with its cause recorded. */
int rq_runtime_join(void);

/* The program has given that user up; it may still be finishing. */
void rq_runtime_wind_down(void);

/* Both of those, for a caller that leaves again in a moment: a shutdown waits for it. */
int rq_runtime_visit(void);

/* It has finished, and left no runnable or timer behind. */
void rq_runtime_leave(void);

/* What the running runtime found at its start, and whether the program chose a number instead. */
struct rq_budget rq_runtime_budget(bool *overridden);

#endif
