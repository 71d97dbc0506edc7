/* Counts the library's accesses to each cache line. */
#ifndef BENCH_SHARING_HOOKS_H
#define BENCH_SHARING_HOOKS_H

#include <stddef.h>
#include <stdint.h>

/* What one thread did to one line. */
struct use {
    uintptr_t line;
    uint64_t writes; /* 0 if it only read it */
    void *writer;    /* the code of its latest write */
};

void counting_start(void);

/* Return: every thread's uses since the start, @p count of them. The caller frees them. */
struct use *counting_stop(size_t *count);

#endif
