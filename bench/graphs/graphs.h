/* What each implementation gives the rows of fork-join, graphs and loops. For C and C++. */
#ifndef BENCH_GRAPHS_H
#define BENCH_GRAPHS_H

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Call @p root where it can make tasks, and return once it and they have ended. */
void tasks_enter(void (*root)(void *), void *arg);

/* Run fn(first) and fn(second) in parallel, and wait for both. */
void tasks_fork(void (*fn)(void *), void *first, void *second);

/* Stands for a piece of data, and starts zeroed. An implementation that does not go by addresses
 * keeps the last writer in it. That is enough, since no row writes what an earlier task reads. */
struct datum {
    void *writer;
};

/* Add a task that reads @p first and @p second, and updates @p result. Only a root calls this. */
void tasks_add(void (*fn)(void *), void *arg, struct datum *first, struct datum *second,
               struct datum *result);

/* Run @p rounds parallel loops over [0, @p length), each after the one before. FFRT has none. */
void tasks_loop(size_t rounds, size_t length, void (*body)(size_t begin, size_t end, void *arg),
                void *arg);

#ifdef __cplusplus
}
#endif

#endif
