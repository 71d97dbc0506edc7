/* thread.c - threads as the kernel sees them. */
#include "os/thread.h"

#include "base/clock.h"
#include "base/compiler.h"
#include "os/proc.h"

#include <sched.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

/* The kernel refuses a mask smaller than its own, which holds at most 8192 CPUs. */
struct affinity {
    cpu_set_t sets[8192 / CPU_SETSIZE];
};

int rq_thread_start(pthread_t *thread, size_t stack_size, void *(*body)(void *), void *arg)
{
    /* Crash handlers and profilers need these on the thread that they are about. */
    static const int own_signals[] = {SIGSEGV, SIGBUS, SIGFPE,  SIGILL,
                                      SIGTRAP, SIGSYS, SIGABRT, SIGPROF};
    sigset_t blocked;
    sigfillset(&blocked);
    for (size_t i = 0; i < RQ_COUNT(own_signals); i++)
        sigdelset(&blocked, own_signals[i]);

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
    struct affinity all, others;
    if (cpu < 0 || cpu != sched_getcpu() || sched_getaffinity(0, sizeof all, all.sets))
        return;
    others = all;
    CPU_CLR_S((size_t)cpu, sizeof others, others.sets);
    if (sched_setaffinity(0, sizeof others, others.sets) == 0) /* it fails if there is no other */
        sched_setaffinity(0, sizeof all, all.sets);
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

int rq_thread_is_blocked(int tid)
{
    char stat[64]; /* "tid (name) state ...", where the name may hold a bracket itself */
    int err = rq_proc_read(tid, "stat", stat, sizeof stat);
    if (err)
        return err;
    const char *name_end = strrchr(stat, ')');
    return name_end && name_end[1] && (name_end[2] == 'S' || name_end[2] == 'D');
}

int rq_thread_main_cpu_count(void)
{
    struct affinity mask;
    if (sched_getaffinity(getpid(), sizeof mask, mask.sets))
        return 1;
    return CPU_COUNT_S(sizeof mask, mask.sets);
}

int rq_thread_adopt_main_affinity(void)
{
    struct affinity mask;
    if (sched_getaffinity(getpid(), sizeof mask, mask.sets) ||
        sched_setaffinity(0, sizeof mask, mask.sets))
        return -errno;
    return 0;
}
