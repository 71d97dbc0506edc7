/* The helpers that support.h declares. */
#include "support/support.h"

#include <errno.h>
#include <sched.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

void fail(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    fprintf(stderr, "%s: ", program_invocation_short_name);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    va_end(arguments);
    _exit(EXIT_FAILURE); /* tasks may still be running */
}

void skip_row(const char *reason)
{
    puts(reason);
    fflush(stdout);
    _exit(77); /* tasks may still be running */
}

void drop_privileges(void)
{
    const uid_t nobody = 65534;
    require(!setrlimit(RLIMIT_NICE, &(struct rlimit){0}), "setrlimit: %m");
    require(geteuid() != 0 || (!setgid(nobody) && !setuid(nobody)), "cannot give up root: %m");
}

void raise_descriptor_limit(void)
{
    struct rlimit descriptors;
    getrlimit(RLIMIT_NOFILE, &descriptors);
    descriptors.rlim_cur = descriptors.rlim_max;
    setrlimit(RLIMIT_NOFILE, &descriptors);
}

int usable_cpus(void)
{
    cpu_set_t cpus;
    require(!sched_getaffinity(0, sizeof cpus, &cpus), "sched_getaffinity: %m");
    return CPU_COUNT(&cpus);
}

void keep_one_cpu(void)
{
    cpu_set_t one = {0};
    CPU_SET(sched_getcpu(), &one);
    require(!sched_setaffinity(0, sizeof one, &one), "sched_setaffinity: %m");
}

void *allocate(size_t count, size_t size)
{
    void *block = NULL;
    size_t bytes;
    if (__builtin_mul_overflow(count, size, &bytes) || posix_memalign(&block, APART_BYTES, bytes))
        fail("no memory for %zu items of %zu bytes", count, size);
    explicit_bzero(block, bytes);
    return block;
}

void sleep_until(uint64_t deadline)
{
    struct timespec time = {.tv_sec = (time_t)(deadline / SEC), .tv_nsec = (long)(deadline % SEC)};
    while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &time, NULL) == EINTR)
        continue;
}

/* The thread's CPU clock would be simpler, but reading it enters the scheduler, which then ends
 * time slices sooner than it would for real work. */
void compute_for(uint64_t duration)
{
    const uint64_t longest_step = 2 * US; /* a longer one was interrupted */
    uint64_t previous = now();
    for (uint64_t done = 0; done < duration;) {
        uint64_t time = now();
        done += time - previous < longest_step ? time - previous : longest_step;
        previous = time;
    }
}

void event_init(struct event *event)
{
    sem_init(&event->semaphore, 0, 0);
}

void event_signal(struct event *event)
{
    sem_post(&event->semaphore);
}

void event_wait(struct event *event)
{
    while (sem_wait(&event->semaphore))
        require(errno == EINTR, "sem_wait: %m");
}

uint64_t random_below(uint64_t bound)
{
    static uint64_t state = 1;
    state = state * UINT64_C(6364136223846793005) + 1;
    return (state >> 24) % bound;
}

size_t *shuffled_indexes(size_t count)
{
    size_t *indexes = allocate(count, sizeof *indexes);
    for (size_t i = 0; i < count; i++) {
        size_t other = random_below(i + 1);
        indexes[i] = indexes[other];
        indexes[other] = i;
    }
    return indexes;
}

static int compare_samples(const void *left, const void *right)
{
    uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

static double nearest_rank(const uint64_t *sorted, size_t count, size_t per_mille)
{
    size_t rank = (count * per_mille + 999) / 1000;
    return (double)sorted[rank - 1] / US;
}

struct percentiles percentiles_of(uint64_t *samples, size_t count)
{
    qsort(samples, count, sizeof *samples, compare_samples);
    return (struct percentiles){
        .p50 = nearest_rank(samples, count, 500),
        .p90 = nearest_rank(samples, count, 900),
        .p99 = nearest_rank(samples, count, 990),
        .p999 = nearest_rank(samples, count, 999),
        .max = nearest_rank(samples, count, 1000),
    };
}
