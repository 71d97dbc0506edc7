/* What a short parallel loop costs. The FFRT face has none. */
#include "graphs/measure.h"

#include <stdlib.h>

#define LOOP_LENGTH 20000

static uint64_t step(uint64_t value)
{
    return value * UINT64_C(6364136223846793005) + 1;
}

static void step_part(size_t begin, size_t end, void *arg)
{
    uint64_t *values = arg;
    for (size_t i = begin; i < end; i++)
        values[i] = step(values[i]);
}

static void run_parallel_for(size_t count)
{
    uint64_t *values = allocate(LOOP_LENGTH, sizeof *values), expected = 0;
    warm_up();
    uint64_t start = now();
    tasks_loop(count, LOOP_LENGTH, step_part, values);
    uint64_t elapsed = now() - start;
    for (size_t i = 0; i < count; i++)
        expected = step(expected);
    for (size_t i = 0; i < LOOP_LENGTH; i++)
        require(values[i] == expected, "element %zu was not visited once in each loop", i);
    report_mean((double)elapsed / US, count);
    free(values);
}

WORKLOADS = {{"parallel_for", "us/loop", run_parallel_for, 10000}};
