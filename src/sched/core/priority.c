/* priority.c - keeps the classes in use in strict order, within the nice values that are allowed.
 * A worker's value only ever rises, since an unprivileged thread cannot go back down. */
#include "sched/core/priority.h"

#include "base/error.h"
#include "os/nice.h"
#include "os/thread.h"
#include "sched/core/config.h"
#include "sched/core/weights.h"
#include "sched/core/worker.h"

#include <unistd.h>

/* The supervisor writes these; all but the last two before the start of the runtime returns. */
static struct {
    int own_nice, best_nice; /* the main thread's, and the best that is allowed */
    int own_io;              /* the main thread's I/O priority */
    uint64_t short_slice_ns;
    atomic_bool can_raise;       /* a hint, which whoever is refused clears */
    atomic_uint in_use;          /* a bit for each class; pairs with rq_priority_describe() */
    atomic_int nice[RQ_QOS_END]; /* of each class that is in use */
} nice_values;

void rq_priority_start(void)
{
    rq_weights_enter(RQ_GROUP_SERVICE);
    int err = rq_thread_adopt_main_affinity();
    if (err)
        rq_log("cannot take on the main thread's CPU affinity: %s", rq_errno_text(-err));

    nice_values.own_nice = rq_nice_get(getpid());
    nice_values.own_io = rq_io_priority_get(getpid());
    int inherited = rq_nice_get(0);
    nice_values.best_nice = rq_nice_take_best();
    rq_store_relaxed(&nice_values.can_raise, nice_values.best_nice < inherited ||
                                                 rq_nice_can_return_to(nice_values.best_nice));
    nice_values.short_slice_ns = rq_nice_short_slice();
    atomic_store(&nice_values.in_use, 0);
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
 * is added to those makes it smaller. */
static int nice_among(rq_qos wanted, unsigned in_use)
{
    int own = nice_values.own_nice, shift = 0, above = nice_values.best_nice - 1;
    for (rq_qos qos = RQ_QOS_END - 1; qos >= wanted; qos--) {
        if (qos != wanted && !(in_use & 1U << qos))
            continue;
        shift = rq_max(shift, nice_values.best_nice - (own + step_of(qos)));
        /* Leave a value free for each lower class, which may come into use later. */
        int worst = RQ_NICE_WORST - (int)(qos - RQ_QOS_BACKGROUND);
        int nice = rq_min(own + step_of(qos) + shift, worst);
        if (step_of(qos) >= 0)
            nice = rq_max(nice, own);
        above = rq_min(rq_max(nice, above + 1), RQ_NICE_WORST);
    }
    return above;
}

static void renice(rq_qos qos, int nice)
{
    if (atomic_exchange(&nice_values.nice[qos], nice) == nice)
        return;
    /* Write .nice, then read .tid; pairs with rq_priority_enter(). */
    rq_each_worker (worker, qos) {
        int tid = atomic_load(&worker->tid);
        if (tid)
            (void)rq_nice_set(tid, nice); /* a step down is always allowed */
    }
}

void rq_priority_admit(rq_qos newcomer)
{
    unsigned in_use = atomic_fetch_or(&nice_values.in_use, 1U << newcomer) | 1U << newcomer;
    rq_each_class (qos)
        if (in_use & 1U << qos)
            renice(qos, nice_among(qos, in_use));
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
static unsigned flags_of(rq_qos qos)
{
    if (qos > RQ_QOS_DEFAULT)
        return RQ_NICE_SHORT_SLICE | RQ_NICE_NOT_INHERITED;
    return nice_values.best_nice < 0 && nice_values.own_nice >= 0 ? RQ_NICE_NOT_INHERITED : 0;
}

void rq_priority_enter(rq_qos qos)
{
    /* A sandbox that refuses this leaves the I/O priority that follows from the nice value. */
    (void)rq_io_priority_set(0, rq_priority_io(qos) ? rq_priority_io(qos) : nice_values.own_io);

    int nice, err;
    do {
        nice = atomic_load(&nice_values.nice[qos]);
        err = rq_nice_enter(nice, flags_of(qos));
    } while (nice != atomic_load(&nice_values.nice[qos]));

    static atomic_bool said;
    if (err && !atomic_exchange(&said, true))
        rq_log("cannot give %s workers nice %d: %s", rq_qos_name(qos), nice, rq_errno_text(-err));
}

bool rq_priority_can_raise(void)
{
    return rq_load_relaxed(&nice_values.can_raise);
}

void rq_priority_assign(int tid, rq_qos qos)
{
    if (rq_nice_set(tid, nice_among(qos, atomic_load(&nice_values.in_use))) == -EACCES)
        rq_store_relaxed(&nice_values.can_raise, false); /* the process has given up the right */
    (void)rq_io_priority_set(tid, rq_priority_io(qos) ? rq_priority_io(qos) : nice_values.own_io);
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
    status->best_nice = nice_values.best_nice;
    for (rq_qos qos = RQ_QOS_BACKGROUND; qos < RQ_QOS_END; qos++) {
        rq_class_status *row = &status->classes[qos];
        row->in_use = in_use & 1U << qos;
        row->nice = nice_among(qos, in_use);
        row->wanted_nice =
            rq_min(rq_max(nice_values.own_nice + step_of(qos), RQ_NICE_BEST), RQ_NICE_WORST);
        row->slice_ns = qos > RQ_QOS_DEFAULT ? nice_values.short_slice_ns : 0;
    }
}
