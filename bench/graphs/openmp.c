/* graphs.h over OpenMP. */
#include "graphs/graphs.h"

#include <omp.h>

void tasks_enter(void (*root)(void *), void *arg)
{
#pragma omp parallel
#pragma omp single nowait
    root(arg);
}

/* One task and a call take half the time of two tasks. */
void tasks_fork(void (*fn)(void *), void *first, void *second)
{
#pragma omp task
    fn(second);
    fn(first);
#pragma omp taskwait
}

void tasks_add(void (*fn)(void *), void *arg, struct datum *first, struct datum *second,
               struct datum *result)
{
#pragma omp task depend(in : *first, *second) depend(inout : *result)
    fn(arg);
}

/* What schedule(static) does, for a body that takes a range. */
void tasks_loop(size_t rounds, size_t length, void (*body)(size_t, size_t, void *), void *arg)
{
#pragma omp parallel
    for (size_t i = 0; i < rounds; i++) {
        size_t part = (size_t)omp_get_thread_num(), parts = (size_t)omp_get_num_threads();
        body(length * part / parts, length * (part + 1) / parts, arg);
#pragma omp barrier
    }
}
