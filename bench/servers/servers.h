/* What the rows in load.c and files.c need from ringq, or from code written by hand. */
#ifndef BENCH_SERVERS_H
#define BENCH_SERVERS_H

#include "hand/pool.h"
#include "support/driver.h"

#define TIMER_PERIOD_NS (100 * MS)
#define TIMER_LEEWAY_NS MS

/* Call fn(0) .. fn(count - 1) once in each period, evenly spread over it. */
void timers_start(size_t count, void (*fn)(void *number));

enum {
    BLOCK_BYTES = 4096,
    READERS = 64
};

/* Read blocks 0 .. @p count - 1 of a scattered series, READERS at a time, and check each. */
void read_blocks(int fd, size_t count);
int64_t block_offset(size_t number);
void check_block(size_t number, const void *block, int64_t result);

/* One of the three stages of `pipeline`. */
static inline uint64_t stage_work(uint64_t item)
{
    for (int i = 0; i < 64; i++)
        item = (item ^ item >> 29) * UINT64_C(0x9E3779B97F4A7C15);
    return item;
}

static inline uint64_t pipeline_sum(size_t first, size_t end)
{
    uint64_t sum = 0;
    for (size_t i = first; i < end; i++)
        sum += stage_work(stage_work(stage_work(i)));
    return sum;
}

#endif
