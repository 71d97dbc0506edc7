/* priority.c - keeps the classes in use in strict order, within the nice values that are allowed.
 * An unprivileged thread cannot go back to a better value, so a fresh worker then replaces it. */
#include "sched/core/priority.h"

#include "base/error.h"
#include "os/nice.h"
#include "os/sandbox.h"
#include "sched/core/config.h"
#include "sched/core/ticker.h"
#include "sched/core/weights.h"
#include "sched/core/worker.h"

#include <unistd.h>

/* The supervisor writes these; all but the atomics before the start of the runtime returns. */
static struct {
    int own_nice, best_nice;         /* the main thread's, and the best that is allowed */
    int own_policy, policy;          /* the main thread's, and what workers get */
    int own_io;                      /* the main thread's I/O priority */
    _Atomic uint64_t short_slice_ns; /* only for the status */
    atomic_bool can_raise;           /* a hint, which whoever is refused clears */
    atomic_uint in_use;              /* a bit for each class; pairs with rq_priority_describe() */
    atomic_int nice[RQ_QOS_END];     /* of each class that is in use */
} nice_values;

/* Of the classes above default. Pairs with rq_priority_has_queues(). */
static atomic_uint queue_counts[RQ_QOS_END];

void rq_priority_start(void)
{
    rq_weights_enter(RQ_GROUP_SERVICE);
    nice_values.own_nice = rq_nice_get(getpid());
    nice_values.own_io = rq_io_priority_get(getpid());
    int inherited = rq_nice_get(0);
    nice_values.best_nice = rq_nice_take_best();
    nice_values.own_policy = rq_policy_get(getpid());
    nice_values.policy = rq_policy_get(0);
    rq_store_relaxed(&nice_values.can_raise, nice_values.best_nice < inherited ||
                                                 rq_nice_can_return_to(nice_values.best_nice));
    /* Under a filter, the supervisor does without the slice until a class needs that call too. */
    rq_store_relaxed(&nice_values.short_slice_ns, rq_sandbox_has_filter()
                                                      ? rq_nice_expected_short_slice()
                                                      : rq_nice_take_short_slice());
    atomic_store(&nice_values.in_use, 0);
    rq_each_class (qos)
        atomic_store(&queue_counts[qos], 0); /* a forked child has its parent's */
    if (nice_values.best_nice > nice_values.own_nice)
        rq_log("the first queue was created on a thread at nice %d, from where the main thread's "
               "nice %d cannot be regained; workers start from the former",
               nice_values.best_nice, nice_values.own_nice);
}

static int step_of(rq_qos qos)
{
    return rq_settings.config.classes[qos].nice;
}

/* The nice value of class @wanted while it and the classes in @in_use have workers. No class that
 * is added to those makes it smaller. Each stays as far below the next that is in use as the table
 * has it below its neighbour. Between cgroups, nice values order nothing. */
static int nice_among(rq_qos wanted, unsigned in_use)
{
    int own = nice_values.own_nice, above = nice_values.best_nice - 1;
    bool is_first = true;
    for (rq_qos qos = RQ_QOS_END - 1; qos >= wanted; qos--) {
        if (qos != wanted && (!(in_use & 1U << qos) || rq_weights_are_in_effect()))
            continue;
        int nice = own + step_of(qos);
        if (!is_first)
            nice = rq_max(nice, above + step_of(qos) - step_of(qos + 1));
        /* Leave a value free for each lower class, which may come into use later. */
        nice = rq_min(nice, RQ_NICE_WORST - (int)(qos - RQ_QOS_BACKGROUND));
        if (step_of(qos) >= 0)
            nice = rq_max(nice, own);
        above = rq_min(rq_max(nice, above + 1), RQ_NICE_WORST);
        is_first = false;
    }
    return above;
}

static void assign_io(int tid, rq_qos qos)
{
    /* A sandbox that refuses this leaves the I/O priority that follows from the nice value. */
    (void)rq_io_priority_set(tid, rq_priority_io(qos) ? rq_priority_io(qos) : nice_values.own_io);
}

static void renice(rq_qos qos, int nice)
{
    int before = atomic_exchange(&nice_values.nice[qos], nice);
    if (before == nice)
        return;
    /* Write .nice, then read .tid; pairs with rq_priority_enter(). */
    rq_each_worker (worker, qos) {
        int tid = atomic_load(&worker->tid);
        if (tid && rq_nice_set(tid, nice) && nice < before)
            atomic_store(&worker->must_retire, true);
        else if (tid)
            assign_io(tid, qos); /* it may have been following the nice value */
    }
}

static void rank(unsigned in_use)
{
    atomic_store(&nice_values.in_use, in_use);
    rq_each_class (qos)
        if (in_use & 1U << qos)
            renice(qos, nice_among(qos, in_use));
}

void rq_priority_admit(rq_qos newcomer)
{
    if (newcomer > RQ_QOS_DEFAULT && !rq_priority_is_admitted(newcomer))
        rq_store_relaxed(&nice_values.short_slice_ns, rq_nice_take_short_slice());
    rank(atomic_load(&nice_values.in_use) | 1U << newcomer);
}

void rq_priority_dismiss(rq_qos qos)
{
    rq_each_worker (worker, qos)
        atomic_store(&worker->must_retire, true);
    rank(atomic_load(&nice_values.in_use) & ~(1U << qos));
}

bool rq_priority_is_admitted(rq_qos qos)
{
    return atomic_load(&nice_values.in_use) & 1U << qos;
}

rq_qos rq_priority_demoted_below(rq_qos upper, int *nice)
{
    for (rq_qos qos = upper - 1; qos != RQ_QOS_UNSET; qos--)
        if (rq_priority_is_admitted(qos) &&
            (*nice = atomic_load(&nice_values.nice[qos])) > nice_among(qos, 0))
            return qos;
    return RQ_QOS_UNSET;
}

void rq_priority_add_queue(rq_qos qos)
{
    if (qos > RQ_QOS_DEFAULT)
        atomic_fetch_add(&queue_counts[qos], 1);
}

void rq_priority_remove_queue(rq_qos qos)
{
    if (qos > RQ_QOS_DEFAULT && atomic_fetch_sub(&queue_counts[qos], 1) == 1 &&
        rq_priority_demoted_below(qos, &(int){0}))
        rq_supervisor_alert();
}

bool rq_priority_has_queues(rq_qos qos)
{
    return atomic_load(&queue_counts[qos]);
}

uint16_t rq_priority_io(rq_qos qos)
{
    /* mq-deadline tells only classes apart, so background needs the idle one. BFQ reads levels. */
    static const int steps[RQ_QOS_END] = {
        [RQ_QOS_BACKGROUND] = RQ_IO_STEP_IDLE, [RQ_QOS_UTILITY] = 2,
        [RQ_QOS_USER_INITIATED] = -2,          [RQ_QOS_DEADLINE_REQUEST] = -3,
        [RQ_QOS_USER_INTERACTIVE] = -4,
    };
    return qos ? rq_io_priority_below(nice_values.own_io, nice_values.own_nice, steps[qos]) : 0;
}

/* system() and popen() run no fork handler, so only the kernel can keep a raised priority from
 * their children. Any worker may be raised for a while, where that is allowed. But the kernel
 * resets to nice 0, which would take from a program below that what is its own. */
unsigned rq_priority_flags(rq_qos qos)
{
    if (qos > RQ_QOS_DEFAULT)
        return RQ_NICE_SHORT_SLICE | RQ_NICE_NOT_INHERITED;
    bool is_idle = qos == RQ_QOS_BACKGROUND && rq_settings.config.idle_background;
    return (nice_values.best_nice < 0 && nice_values.own_nice >= 0 ? RQ_NICE_NOT_INHERITED : 0) |
           (is_idle ? RQ_NICE_IDLE : 0);
}

bool rq_priority_enter(rq_qos qos)
{
    int nice = atomic_load(&nice_values.nice[qos]),
        err = rq_nice_enter(nice, rq_priority_flags(qos));
    for (int newer; !err && (newer = atomic_load(&nice_values.nice[qos])) != nice; nice = newer)
        if (rq_nice_set(0, newer))
            return false;
    assign_io(0, qos);

    static atomic_bool said;
    if (err && !atomic_exchange(&said, true))
        rq_log("cannot give %s workers nice %d: %s", rq_qos_name(qos), nice, rq_errno_text(-err));
    return true;
}

bool rq_priority_can_raise(void)
{
    return rq_load_relaxed(&nice_values.can_raise);
}

void rq_priority_assign(int tid, rq_qos qos)
{
    if (rq_settings.config.idle_background)
        rq_nice_set_idle(tid, rq_priority_flags(qos) & RQ_NICE_IDLE);
    if (rq_nice_set(tid, nice_among(qos, atomic_load(&nice_values.in_use))) == -EACCES)
        rq_store_relaxed(&nice_values.can_raise, false); /* the process has given up the right */
    assign_io(tid, qos);
}

void rq_priority_leave(void)
{
    (void)rq_io_priority_set(0, nice_values.own_io);
    if (rq_nice_enter(nice_values.own_nice, 0))
        (void)rq_nice_enter(rq_nice_get(0), 0);
}

void rq_priority_describe(rq_status *status)
{
    unsigned in_use = atomic_load(&nice_values.in_use);
    status->own_nice = nice_values.own_nice;
    status->own_policy = nice_values.own_policy;
    status->worker_policy = nice_values.policy;
    status->best_nice = nice_values.best_nice;
    for (rq_qos qos = RQ_QOS_BACKGROUND; qos < RQ_QOS_END; qos++) {
        rq_class_status *row = &status->classes[qos];
        row->in_use = in_use & 1U << qos;
        row->nice = nice_among(qos, in_use);
        row->wanted_nice =
            rq_min(rq_max(nice_values.own_nice + step_of(qos), RQ_NICE_BEST), RQ_NICE_WORST);
        row->slice_ns = qos > RQ_QOS_DEFAULT ? rq_load_relaxed(&nice_values.short_slice_ns) : 0;
    }
}
