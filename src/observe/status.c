/* status.c - gathers what is in effect, and words what is not. */
#include <ringq/status.h>

#include "base/error.h"
#include "base/options.h"
#include "os/nice.h"
#include "sched/core/config.h"
#include "sched/core/cpus.h"
#include "sched/core/lifecycle.h"
#include "sched/core/pool.h"
#include "sched/core/priority.h"
#include "sched/core/ticker.h"
#include "sched/core/weights.h"
#include "uring/sleeper.h"

#include <sched.h>
#include <stdio.h>

#define NOTE(note, ...) ((void)snprintf(note, sizeof(note), __VA_ARGS__))

static int workers_on_poll(void)
{
    int count = 0;
    rq_each_class (qos)
        rq_each_worker (worker, qos)
            count += atomic_load(&worker->tid) && rq_load_relaxed(&worker->wants_ring) &&
                     !rq_sleeper_has_ring(rq_worker_sleeper(worker)) &&
                     atomic_load(&worker->tid); /* not one that has just ended */
    return count;
}

static void describe_backend(rq_status *status)
{
    bool has_uring = rq_sleeper_has_ring(rq_supervisor_sleeper());
    int on_poll = workers_on_poll();
    status->backend = has_uring ? RQ_BACKEND_IO_URING : RQ_BACKEND_POLL;
    status->uring_error = -rq_settings.uring_refusal;
    if (status->uring_error)
        NOTE(status->backend_note, "the kernel refuses io_uring: %s",
             rq_errno_text(status->uring_error));
    else if (!rq_settings.use_uring)
        NOTE(status->backend_note, "RINGQ_BACKEND is \"poll\"");
    else if (!has_uring)
        NOTE(status->backend_note, "the kernel began to refuse io_uring after the start");
    else if (on_poll)
        NOTE(status->backend_note, "the kernel refused a ring to %d workers, which use poll",
             on_poll);
}

static void describe_cpus(rq_status *status)
{
    bool configured = rq_load_relaxed(&rq_settings.configured_cpus);
    rq_cpus_describe(status);
    bool throttled = status->quota_cpus > 0 && status->quota_cpus < status->affinity_cpus;
    status->cpu_source = configured  ? RQ_CPUS_FROM_CONFIG
                         : throttled ? RQ_CPUS_FROM_QUOTA
                                     : RQ_CPUS_FROM_AFFINITY;
    if (throttled)
        NOTE(status->cpus_note,
             "a cgroup quota allows %.0f%% of a CPU; once that is spent, every class waits",
             100 * status->quota_cpus);
}

static void describe_priority(rq_status *status)
{
    rq_priority_describe(status);
    int wanted = status->classes[RQ_QOS_END - 1].wanted_nice;
    if (wanted < status->best_nice)
        NOTE(status->nice_note,
             "the kernel allows nice %d at best, not %d (RLIMIT_NICE, CAP_SYS_NICE); lower classes "
             "step down to keep the order",
             status->best_nice, wanted);
    else if (status->classes[RQ_QOS_UTILITY].nice == RQ_NICE_WORST)
        NOTE(status->nice_note,
             "the process runs at nice %d, which leaves too few values for the lower classes",
             status->own_nice);
    if (!status->classes[RQ_QOS_END - 1].slice_ns)
        NOTE(status->slice_note,
             "sched_setattr() sets no slice: that takes Linux 6.12, and no filter against it");
}

static void describe_policy(rq_status *status)
{
    if (status->own_policy != SCHED_FIFO && status->own_policy != SCHED_RR)
        return;
    NOTE(status->policy_note, "the main thread runs under %s; %s",
         status->own_policy == SCHED_FIFO ? "SCHED_FIFO" : "SCHED_RR",
         status->worker_policy == status->own_policy
             ? "the kernel does not let workers leave that, so nice values do not order the classes"
             : "workers run under SCHED_OTHER at their classes' nice values, so it preempts them "
               "all");
}

static void describe_inheritance(rq_status *status)
{
    status->inheritance = (rq_priority_can_raise() ? RQ_INHERITS_BY_NICE : 0) |
                          (rq_weights_are_in_effect() ? RQ_INHERITS_BY_WEIGHT : 0);
    if (status->inheritance)
        return;
    status->inheritance = RQ_INHERITS_BY_FIBERS;
    NOTE(status->inheritance_note,
         "no thread can be raised, so a lock's holder that is not on a fiber can be kept from the "
         "CPU by %s; cgroup weights lift this too",
         status->affinity_cpus > 1 ? "threads that are not ringq's" : "any other thread");
}

int rq_status_get_sized(rq_status *status, size_t status_size)
{
    if (!status)
        return rq_fail(EINVAL, "status is NULL");
    int err = rq_runtime_join_briefly();
    if (err)
        return err;
    rq_status now = {0};
    describe_backend(&now);
    describe_cpus(&now);
    describe_priority(&now);
    describe_policy(&now);
    rq_weights_describe(&now);
    describe_inheritance(&now);
    if (!RQ_HAS_LIBDW)
        NOTE(now.backtrace_note,
             "ringq was built without libdw, so reports have no backtraces or function names");
    rq_runtime_leave();
    rq_results_write(status, status_size, &now, sizeof now);
    return 0;
}
