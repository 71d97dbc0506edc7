/* nice.c - nice values, slices and I/O priorities. */
#include "os/nice.h"

#include "base/clock.h"
#include "base/compiler.h"
#include "os/sandbox.h"

#include <linux/capability.h>
#include <sched.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#define SHORT_SLICE_NS RQ_US(300)
#define RESET_ON_FORK UINT64_C(1) /* SCHED_FLAG_RESET_ON_FORK */

/* From <linux/ioprio.h>, which older systems lack. */
enum {
    IO_OF_THREAD = 1,
    IO_WORST_LEVEL = 7,
    IO_REAL_TIME = 1 << 13,
    IO_BEST_EFFORT = 2 << 13,
    IO_IDLE = 3 << 13,
    IO_CLASS_MASK = 7 << 13
};

/* The kernel's struct sched_attr; its header clashes with <sched.h>. */
struct scheduling {
    uint32_t size, policy;
    uint64_t flags;
    int32_t nice;
    uint32_t priority;
    uint64_t runtime, deadline, period;
};

int rq_nice_get(int tid)
{
    return getpriority(PRIO_PROCESS, (id_t)tid);
}

int rq_nice_set(int tid, int nice)
{
    errno = 0;
    if (rq_nice_get(tid) == nice && !errno)
        return 0;
    return setpriority(PRIO_PROCESS, (id_t)tid, nice) ? -errno : 0;
}

int rq_policy_get(int tid)
{
    return sched_getscheduler(tid) & ~SCHED_RESET_ON_FORK;
}

static int kernel_policy(bool is_idle)
{
    /* Whoever put the process under a policy that gives way meant all of its threads. */
    int policy = is_idle ? SCHED_IDLE : rq_policy_get(getpid());
    return policy == SCHED_IDLE || policy == SCHED_BATCH ? policy : SCHED_OTHER;
}

void rq_nice_set_idle(int tid, bool is_idle)
{
    int policy = sched_getscheduler(tid), resets = policy & SCHED_RESET_ON_FORK;
    if ((policy - resets == SCHED_IDLE) != is_idle)
        (void)sched_setscheduler(tid, kernel_policy(is_idle) | resets, &(struct sched_param){0});
}

int rq_nice_enter(int nice, unsigned flags)
{
    int policy = kernel_policy(flags & RQ_NICE_IDLE);
    if (policy == rq_policy_get(0) && (flags & ~(unsigned)RQ_NICE_IDLE) == rq_nice_flags())
        return rq_nice_set(0, nice);
    struct scheduling wanted = {.size = sizeof wanted,
                                .policy = (uint32_t)policy,
                                .flags = flags & RQ_NICE_NOT_INHERITED ? RESET_ON_FORK : 0,
                                .nice = nice,
                                .runtime = flags & RQ_NICE_SHORT_SLICE ? SHORT_SLICE_NS : 0};
    /* Sandboxes deny this call more often than setpriority(), and the nice value matters most. */
    bool is_refused = syscall(SYS_sched_setattr, 0, &wanted, 0);
    return is_refused || policy == SCHED_IDLE ? rq_nice_set(0, nice) : 0; /* that ignores .nice */
}

static bool limit_allows(int nice)
{
    struct rlimit limit;
    return !getrlimit(RLIMIT_NICE, &limit) && limit.rlim_cur >= (rlim_t)(20 - nice);
}

int rq_nice_take_best(void)
{
    /* Only trying tells what user namespaces and security modules leave of these rights. */
    int current = rq_nice_get(0), nice = RQ_NICE_BEST;
    bool is_capable = rq_sandbox_grants(CAP_SYS_NICE);
    while (nice < current && (!(is_capable || limit_allows(nice)) || rq_nice_set(0, nice)))
        nice++;
    (void)rq_nice_enter(nice, 0);
    return nice;
}

/* Trying would cost the caller its place, if the answer is no. */
bool rq_nice_can_return_to(int nice)
{
    return limit_allows(nice) || (nice == RQ_NICE_BEST && geteuid() == 0);
}

unsigned rq_nice_flags(void)
{
    struct scheduling granted = {0};
    (void)syscall(SYS_sched_getattr, 0, &granted, sizeof granted, 0);
    return (granted.runtime == SHORT_SLICE_NS ? RQ_NICE_SHORT_SLICE : 0) |
           (granted.flags & RESET_ON_FORK ? RQ_NICE_NOT_INHERITED : 0);
}

uint64_t rq_nice_take_short_slice(void)
{
    (void)rq_nice_enter(rq_nice_get(0), RQ_NICE_SHORT_SLICE);
    return rq_nice_flags() & RQ_NICE_SHORT_SLICE ? SHORT_SLICE_NS : 0;
}

uint64_t rq_nice_expected_short_slice(void)
{
    struct scheduling granted = {0};
    (void)syscall(SYS_sched_getattr, 0, &granted, sizeof granted, 0);
    return granted.runtime ? SHORT_SLICE_NS : 0; /* a kernel that sets slices tells the default */
}

void rq_nice_adopt_main(void)
{
    int main_thread = getpid();
    int policy = sched_getscheduler(main_thread);
    struct sched_param wanted, own;
    if (!sched_getparam(main_thread, &wanted) && !sched_getparam(0, &own) &&
        (policy != sched_getscheduler(0) || wanted.sched_priority != own.sched_priority))
        (void)sched_setscheduler(0, policy, &wanted);
    (void)rq_nice_set(0, rq_nice_get(main_thread));
    (void)rq_io_priority_set(0, rq_io_priority_get(main_thread));
}

int rq_io_priority_get(int tid)
{
    long priority = syscall(SYS_ioprio_get, IO_OF_THREAD, tid);
    return priority > 0 && (priority & IO_CLASS_MASK) ? (int)priority : 0;
}

int rq_io_priority_set(int tid, int priority)
{
    int now = rq_io_priority_get(tid);
    if (now == priority || (!now && rq_sandbox_has_filter() &&
                            priority == rq_io_priority_below(0, rq_nice_get(tid), 0)))
        return 0;
    return syscall(SYS_ioprio_set, IO_OF_THREAD, tid, priority) ? -errno : 0;
}

uint16_t rq_io_priority_below(int priority, int nice, int step)
{
    int class = priority & IO_CLASS_MASK;
    if (class == IO_IDLE || step == RQ_IO_STEP_IDLE)
        return IO_IDLE;
    if (class == IO_REAL_TIME && step <= 0)
        return 0;
    int level = class == IO_BEST_EFFORT ? priority & IO_WORST_LEVEL : (nice - RQ_NICE_BEST) / 5;
    return (uint16_t)(IO_BEST_EFFORT | rq_min(rq_max(level + step, 0), (int)IO_WORST_LEVEL));
}
