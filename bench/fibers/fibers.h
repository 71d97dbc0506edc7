/* Rows whose tasks wait, and what each of ringq's interfaces gives them. For C and C++. */
#ifndef BENCH_FIBERS_H
#define BENCH_FIBERS_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Start fn(0) .. fn(count - 1) as fibers that may all run at once. */
void fibers_start(size_t count, void (*fn)(void *number));

/* Do so, and wait until each has called task_is_done(). */
void run_fibers(size_t count, void (*fn)(void *number));

/* Take @p turns turns with the other side, 0 or 1. A turn locks a mutex, waits on a condition until
 * *@p taken is even or odd as @p side is, adds one to it, signals and unlocks. */
void fiber_take_turns(size_t side, size_t turns, size_t *taken);

/* Add one to *@p counter under a mutex, @p times times. */
void fiber_count(size_t times, size_t *counter);

/* Take a read-write lock @p times times. One in WRITE_ONE_IN adds one to both of @p pair; the rest
 * compare them. Return: how often they differed. */
#define WRITE_ONE_IN 16
size_t fiber_read_mostly(size_t times, size_t pair[2]);

void fiber_sleep(uint64_t duration_us);

#ifdef __cplusplus
}
#endif

#endif
