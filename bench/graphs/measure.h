/* How the rows of graphs.h are timed. */
#ifndef BENCH_GRAPHS_MEASURE_H
#define BENCH_GRAPHS_MEASURE_H

#include "graphs/graphs.h"
#include "support/driver.h"

/* Return: the nanoseconds that tasks_enter() took, after a warm-up. */
double time_tasks(void (*root)(void *), void *arg);

#endif
