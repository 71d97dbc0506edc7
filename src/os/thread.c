/* thread.c - threads as the kernel sees them. */
#include "os/thread.h"

#include "base/clock.h"
#include "base/compiler.h"
#include "os/nice.h"
#include "os/proc.h"
#include "os/sandbox.h"

#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* What a new thread needs if the kernel will not pass its creator's priority on. */
struct legacy {
    void *(*body)(void *);
    void *arg;
    int nice;
    unsigned flags;
};

bool rq_thread_takes_signal(int signal)
{
    /* Crash handlers and profilers need these on the thread that they are about. */
    return signal == SIGSEGV || signal == SIGBUS || signal == SIGFPE || signal == SIGILL ||
           signal == SIGTRAP || signal == SIGSYS || signal == SIGABRT || signal == SIGPROF;
}

static int create(pthread_t *thread, size_t stack_size, void *(*body)(void *), void *arg)
{
    sigset_t blocked;
    sigfillset(&blocked);
    for (int signal = 1; signal < NSIG; signal++)
        if (rq_thread_takes_signal(signal))
            sigdelset(&blocked, signal);

    pthread_attr_t attr;
    pthread_attr_init(&attr);
    int err = pthread_attr_setsigmask_np(&attr, &blocked);
    if (!err && stack_size)
        err = pthread_attr_setstacksize(&attr, rq_max(stack_size, (size_t)PTHREAD_STACK_MIN));
    if (!err)
        err = pthread_create(thread, &attr, body, arg);
    pthread_attr_destroy(&attr);
    return -err;
}

static void *inherit_and_run(void *argument)
{
    struct legacy legacy = *(struct legacy *)argument;
    free(argument);
    (void)rq_nice_enter(legacy.nice, legacy.flags);
    return legacy.body(legacy.arg);
}

int rq_thread_start(pthread_t *thread, size_t stack_size, void *(*body)(void *), void *arg)
{
    unsigned flags = rq_nice_flags();
    if (!(flags & RQ_NICE_NOT_INHERITED))
        return create(thread, stack_size, body, arg);
    struct legacy *legacy = malloc(sizeof *legacy);
    if (!legacy)
        return -ENOMEM;
    *legacy = (struct legacy){body, arg, rq_nice_get(0), flags};
    int err = create(thread, stack_size, inherit_and_run, legacy);
    if (err)
        free(legacy);
    return err;
}

size_t rq_thread_default_stack_size(void)
{
    size_t size = 0;
    pthread_attr_t attr;
    pthread_attr_init(&attr);
    pthread_attr_getstacksize(&attr, &size);
    pthread_attr_destroy(&attr);
    return size;
}

void rq_thread_leave_cpu(int cpu)
{
    struct rq_affinity all;
    if (cpu >= 0 && cpu == sched_getcpu() && !rq_sandbox_has_filter() &&
        rq_thread_avoid_cpu(0, cpu, &all))
        (void)rq_thread_set_affinity(0, &all);
}

bool rq_thread_avoid_cpu(int tid, int cpu, struct rq_affinity *before)
{
    if (sched_getaffinity(tid, sizeof *before, before->sets))
        return false;
    struct rq_affinity others = *before;
    CPU_CLR_S((size_t)cpu, sizeof others, others.sets);
    return sched_setaffinity(tid, sizeof others, others.sets) == 0; /* unless there is no other */
}

static bool has_affinity(int tid, const struct rq_affinity *wanted)
{
    struct rq_affinity mask;
    return !sched_getaffinity(tid, sizeof mask, mask.sets) && rq_affinity_equal(&mask, wanted);
}

int rq_thread_set_affinity(int tid, const struct rq_affinity *wanted)
{
    if (has_affinity(tid, wanted))
        return 0;
    /* The kernel remembers any mask but a full one, and would withhold CPUs that come later. */
    struct rq_affinity full;
    memset(&full, 0xff, sizeof full);
    if (!sched_setaffinity(tid, sizeof full, full.sets) && has_affinity(tid, wanted))
        return 0;
    return sched_setaffinity(tid, sizeof *wanted, wanted->sets) ? -errno : 0;
}

void rq_thread_restore_cpu(int tid, int cpu, const struct rq_affinity *before)
{
    struct rq_affinity mask = *before;
    CPU_CLR_S((size_t)cpu, sizeof mask, mask.sets);
    if (has_affinity(tid, &mask))
        (void)rq_thread_set_affinity(tid, before);
}

clockid_t rq_thread_cpu_clock(void)
{
    clockid_t clock;
    pthread_getcpuclockid(pthread_self(), &clock);
    return clock;
}

uint64_t rq_thread_cpu_ns(clockid_t clock)
{
    struct timespec time;
    return clock_gettime(clock, &time) ? 0 : rq_from_timespec(time);
}

int rq_thread_state(int tid, int *cpu)
{
    char stat[1024]; /* "tid (name) state ...", where the name may hold a bracket itself */
    int err = rq_proc_read(tid, "stat", stat, sizeof stat);
    if (err)
        return err;
    const char *name_end = strrchr(stat, ')');
    const char *field = cpu ? name_end : NULL;
    for (int number = 2; field && number < 39; number++) /* see proc(5) */
        field = strchr(field + 1, ' ');
    if (field)
        *cpu = (int)strtol(field, NULL, 10);
    return name_end && name_end[1] && (name_end[2] == 'S' || name_end[2] == 'D');
}

int rq_thread_affinity(int tid, struct rq_affinity *mask)
{
    *mask = (struct rq_affinity){0};
    if (sched_getaffinity(tid, sizeof *mask, mask->sets))
        return 1;
    return CPU_COUNT_S(sizeof *mask, mask->sets);
}

int rq_thread_pin(int tid, const struct rq_affinity *wanted)
{
    struct rq_affinity granted;
    if (sched_setaffinity(tid, sizeof *wanted, wanted->sets) ||
        sched_getaffinity(tid, sizeof granted, granted.sets))
        return -errno;
    return CPU_COUNT_S(sizeof granted, granted.sets);
}

int rq_thread_adopt_main_affinity(void)
{
    struct rq_affinity mask;
    if (sched_getaffinity(getpid(), sizeof mask, mask.sets))
        return -errno;
    return rq_thread_set_affinity(0, &mask);
}
