/* The `batch` row's work, which ringq and the thread pools share: each unit gets a number and gives
 * one back, and the thread that added the units sums what they give. */
#ifndef BENCH_POOLS_WORK_H
#define BENCH_POOLS_WORK_H

#include "support/support.h"

#define BATCH_UNITS 400000

static inline uint64_t result_for(uint64_t input)
{
    return 2 * input + 1;
}

/* The inputs are 0 to @p count - 1. */
static inline void check_sum(uint64_t sum, uint64_t count)
{
    require(sum == count * count, "the results do not add up");
}

/* A peer's run, with its threads started and its requests allocated beforehand.
 * Return: the nanoseconds from the first add to the last result. */
uint64_t time_pool(size_t count, int threads);

#endif
