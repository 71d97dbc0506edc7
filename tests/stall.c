/* stall.c - a preloaded library that holds threads up at random, as a crowded machine would.
 *
 * It turns a race that a test loses once in thousands of runs into one that it loses in tens. A
 * stalled thread stays runnable, so that it looks preempted and not blocked. */
#include <dlfcn.h>
#include <errno.h>
#include <sched.h>
#include <stdint.h>
#include <time.h>

enum {
    SITES = 1 << 16,
    PASSES = 4096,
    /* The n-th pass of a place stalls once in RARITY * n, so rare paths get as many as hot ones. */
    RARITY = 10,
    ATOMIC_RARITY = 100, /* there are far more of those places */
    SHORTEST_NS = 200000,
    DOUBLINGS = 9
};

static int (*read_clock)(clockid_t, struct timespec *);

static uint64_t now_ns(void)
{
    struct timespec now;
    if (!read_clock)
        read_clock = dlsym(RTLD_NEXT, "clock_gettime");
    read_clock(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

static void maybe_stall(uintptr_t site, unsigned rarity)
{
    static unsigned passes[SITES];
    /* It orders nothing. The built-ins of <stdatomic.h> might call rq_preempt(). */
    uint64_t pass = __sync_add_and_fetch(&passes[site % SITES], 1);
    if (pass > PASSES)
        return;
    uint64_t start = now_ns(), random = start * UINT64_C(0x9e3779b97f4a7c15);
    if ((random >> 32) % (rarity * pass))
        return;
    int error = errno;
    uint64_t end = start + ((uint64_t)SHORTEST_NS << (random >> 16) % DOUBLINGS);
    while (now_ns() < end)
        sched_yield();
    errno = error;
}

/* Code that was built with stress/hostile.h calls this around each atomic operation. */
void rq_preempt(void);
void rq_preempt(void)
{
    maybe_stall((uintptr_t)__builtin_return_address(0), ATOMIC_RARITY);
}

/* Every function below takes at most seven integers or pointers. The headers' declarations are
 * avoided by a name of its own for each. */
#define STALL_AROUND(name)                                                                      \
    long stalled_##name(long a, long b, long c, long d, long e, long f, long g) __asm__(#name); \
    long stalled_##name(long a, long b, long c, long d, long e, long f, long g)                 \
    {                                                                                           \
        static long (*real)(long, long, long, long, long, long, long);                          \
        if (!real)                                                                              \
            real = dlsym(RTLD_NEXT, #name);                                                     \
        uintptr_t site = (uintptr_t)__builtin_return_address(0);                                \
        maybe_stall(site, RARITY);                                                              \
        long result = real(a, b, c, d, e, f, g);                                                \
        maybe_stall(site + 1, RARITY);                                                          \
        return result;                                                                          \
    }

STALL_AROUND(clock_gettime)
STALL_AROUND(close)
STALL_AROUND(epoll_create1)
STALL_AROUND(epoll_ctl)
STALL_AROUND(epoll_wait)
STALL_AROUND(eventfd)
STALL_AROUND(eventfd_write)
STALL_AROUND(io_uring_enter)
STALL_AROUND(io_uring_submit)
STALL_AROUND(io_uring_submit_and_wait)
STALL_AROUND(mmap64)
STALL_AROUND(nanosleep)
STALL_AROUND(poll)
STALL_AROUND(ppoll)
STALL_AROUND(pthread_create)
STALL_AROUND(pthread_mutex_lock)
STALL_AROUND(prctl)
STALL_AROUND(read)
STALL_AROUND(recv)
STALL_AROUND(send)
STALL_AROUND(setpriority)
STALL_AROUND(syscall)
STALL_AROUND(usleep)
STALL_AROUND(write)
