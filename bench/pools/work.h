/* The work of `batch` and `completions`, which ringq and the thread pools share: each unit gets a
 * number and gives one back, and the thread that added the units sums what they give. */
#ifndef BENCH_POOLS_WORK_H
#define BENCH_POOLS_WORK_H

#include "support/driver.h"

#define BATCH_UNITS 400000
#define IN_FLIGHT 256 /* in the `completions` row */

static inline uint64_t result_for(uint64_t input)
{
    return 2 * input + 1;
}

/* The inputs are 0 to @p count - 1. */
static inline void check_sum(uint64_t sum, uint64_t count)
{
    require(sum == count * count, "the results do not add up");
}

#endif
