/* priority.c - keeps the classes in use in strict order, within the nice values that are allowed.
 * A worker's value only ever rises, since an unprivileged thread cannot go back down. */
#include "sched/priority.h"

#include "base/error.h"
#include "os/nice.h"
#include "os/thread.h"

#include <unistd.h>

static const struct {
    const char *name, *label;
    int nice;
} table[RQ_QOS_END] = {
    [RQ_QOS_BACKGROUND] = {"background", "backgnd", 19},
    [RQ_QOS_UTILITY] = {"utility", "utility", 10},
    [RQ_QOS_DEFAULT] = {"default", "default", 0},
    [RQ_QOS_USER_INITIATED] = {"user_initiated", "userini", -5},
    [RQ_QOS_DEADLINE_REQUEST] = {"deadline_request", "request", -10},
    [RQ_QOS_USER_INTERACTIVE] = {"user_interactive", "interac", -15},
};

const char *rq_qos_name(rq_qos qos)
{
    return rq_qos_is_valid(qos) && qos != RQ_QOS_UNSET ? table[qos].name : "unknown";
}

const char *rq_class_label(rq_qos qos)
{
    return table[qos].label;
}

void rq_priority_start(void)
{
    int err = rq_thread_adopt_main_affinity();
    if (err)
        rq_log("cannot take on the main thread's CPU affinity: %s", rq_errno_text(-err));
    rq_config *config = &rq_runtime.config;
    if (!config->cpus)
        config->cpus = rq_thread_cpu_count();
    if (!config->max_threads)
        config->max_threads = rq_min(rq_max(8 * config->cpus, 64), RQ_THREADS_MAX);

    rq_runtime.own_nice = rq_nice_get(getpid());
    rq_runtime.best_nice = rq_nice_take_best();
    if (rq_runtime.best_nice > rq_runtime.own_nice)
        rq_log("the first queue was created on a thread at nice %d, from where the main thread's "
               "nice %d cannot be regained; workers start from the former",
               rq_runtime.best_nice, rq_runtime.own_nice);
}

static void renice(struct rq_class *cls, int nice)
{
    if (atomic_exchange(&cls->nice, nice) == nice)
        return;
    /* Write .nice, then read .tid; pairs with rq_priority_enter(). */
    rq_each_worker (worker, cls) {
        int tid = atomic_load(&worker->tid);
        if (tid)
            (void)rq_nice_set(tid, nice); /* a step down is always allowed */
    }
}

void rq_priority_admit(struct rq_class *newcomer)
{
    newcomer->in_use = true;
    int own = rq_runtime.own_nice, shift = 0, above = rq_runtime.best_nice - 1;
    rq_each_class (cls) {
        if (!cls->in_use)
            continue;
        shift = rq_max(shift, rq_runtime.best_nice - (own + table[cls->qos].nice));
        /* Leave a value free for each lower class, which may come into use later. */
        int worst = RQ_NICE_WORST - (int)(cls->qos - RQ_QOS_BACKGROUND);
        int nice = rq_min(own + table[cls->qos].nice + shift, worst);
        if (cls->qos <= RQ_QOS_DEFAULT)
            nice = rq_max(nice, own);
        above = rq_min(rq_max(nice, above + 1), RQ_NICE_WORST);
        renice(cls, above);
    }
}

void rq_priority_enter(struct rq_class *cls)
{
    int nice, err;
    do {
        nice = atomic_load(&cls->nice);
        err = rq_nice_enter(nice, cls->qos > RQ_QOS_DEFAULT);
    } while (nice != atomic_load(&cls->nice));

    static atomic_bool said;
    if (err && !atomic_exchange(&said, true))
        rq_log("cannot give %s workers nice %d: %s", rq_qos_name(cls->qos), nice,
               rq_errno_text(-err));
}
