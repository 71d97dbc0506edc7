/* What every benchmark program needs: failing, time, waiting, random numbers and percentiles. */
#ifndef BENCH_SUPPORT_H
#define BENCH_SUPPORT_H

#include <semaphore.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <time.h>

#define US UINT64_C(1000)
#define MS UINT64_C(1000000)
#define SEC UINT64_C(1000000000)

#define LENGTH(array) (sizeof(array) / sizeof *(array))

/* Starts a pair of cache lines, which CPUs fetch together. It keeps apart what different threads
 * write, so that a row measures the implementation's sharing and not its own. */
#define APART_BYTES 128
#define APART _Alignas(APART_BYTES)

_Noreturn void fail(const char *format, ...) __attribute__((format(printf, 1, 2), cold));

/* The machine lacks what the row needs: say so in place of a figure, and exit with status 77. */
_Noreturn void skip_row(const char *reason);

#define require(condition, ...) ((condition) ? (void)0 : fail(__VA_ARGS__))

/* Give up lowering nice values and, if root, become an ordinary user. A driver does this itself
 * because that user may be unable to reach the build directory. */
void drop_privileges(void);

void raise_descriptor_limit(void);
int usable_cpus(void);

/* Leave the calling thread, and those that it starts, only the CPU that it is on. */
void keep_one_cpu(void);

/* Zeroed and already resident, so that no page fault falls inside a measurement. */
void *allocate(size_t count, size_t size) __attribute__((returns_nonnull));

static inline uint64_t read_clock(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return (uint64_t)time.tv_sec * SEC + (uint64_t)time.tv_nsec;
}

static inline uint64_t now(void)
{
    return read_clock(CLOCK_MONOTONIC);
}

static inline uint64_t process_cpu_time(void)
{
    return read_clock(CLOCK_PROCESS_CPUTIME_ID);
}

void sleep_until(uint64_t deadline);

/* Use a CPU for this long, with no system call. Time spent preempted does not count. */
void compute_for(uint64_t duration);

/* Each event_wait() consumes one event_signal(). */
struct event {
    APART sem_t semaphore;
};

void event_init(struct event *event);
void event_signal(struct event *event);
void event_wait(struct event *event);

/* The same sequence in every run and in the Go driver. For one thread only. */
uint64_t random_below(uint64_t bound);

/* The numbers below @p count, shuffled. The caller frees them. */
size_t *shuffled_indexes(size_t count);

/* Microseconds. */
struct percentiles {
    double p50, p90, p99, p999, max;
};

/* Sorts @p samples, which are nanoseconds. */
struct percentiles percentiles_of(uint64_t *samples, size_t count);

#endif
