/* How the rows of graphs.h are timed. */
#ifndef BENCH_GRAPHS_MEASURE_H
#define BENCH_GRAPHS_MEASURE_H

#include "graphs/graphs.h"
#include "support/driver.h"

/* Have the implementation start its threads, and use them for a moment. */
void warm_up(void);

/* Return: the nanoseconds that tasks_enter() took, after a warm-up. */
double time_tasks(void (*root)(void *), void *arg);

#endif
