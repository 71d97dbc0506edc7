/* cpus.c - follows the CPU budget, and keeps the workers of a class on its CPUs.
 *
 * The kernel itself applies a new cpuset to every thread. The budget goes by the supervisor's
 * affinity, which workers inherit, so a program may pin its main thread once the runtime runs. */
#include "sched/core/cpus.h"

#include "base/tuning.h"
#include "os/thread.h"
#include "sched/core/config.h"
#include "sched/core/worker.h"

#include <ringq/clock.h>

/* The atomics publish nothing: a reader may see the figures of two successive measurements. */
static struct {
    struct rq_affinity own; /* the supervisor's, as is the next */
    uint64_t measured_at;
    atomic_int affinity;
    _Atomic double quota;
    atomic_int most; /* the budget if affinity were no limit */
    struct {
        struct rq_affinity set; /* constant while the runtime runs, as is the next */
        int listed;             /* how many CPUs that has; 0 if the class has no set */
        atomic_int granted;     /* how many of them the kernel allows; 0 if none */
    } classes[RQ_QOS_END];
} cpus;

void rq_cpus_configure(const rq_config *config)
{
    rq_each_class (qos) {
        const char *list = config->class_cpus[qos];
        cpus.classes[qos].listed = list ? rq_affinity_parse(&cpus.classes[qos].set, list) : 0;
    }
}

static void set_budget(struct rq_budget budget)
{
    rq_store_relaxed(&cpus.affinity, budget.affinity);
    rq_store_relaxed(&cpus.quota, budget.quota);
    rq_store_relaxed(&cpus.most, rq_config_cpus((struct rq_budget){RQ_THREADS_MAX, budget.quota}));
    rq_store_relaxed(&rq_settings.running_cpus, rq_config_cpus(budget));
}

void rq_cpus_start(void)
{
    int err = rq_thread_adopt_main_affinity();
    if (err)
        rq_log("cannot take on the main thread's CPU affinity: %s", rq_errno_text(-err));
    struct rq_budget budget = rq_settings.first_budget;
    budget.affinity = rq_thread_affinity(0, &cpus.own);
    set_budget(budget);
    cpus.measured_at = rq_now();
    rq_each_class (qos)
        rq_store_relaxed(&cpus.classes[qos].granted, cpus.classes[qos].listed);
}

static void pin(int tid, rq_qos qos)
{
    int granted = rq_thread_pin(tid, &cpus.classes[qos].set);
    if (granted != -ESRCH && atomic_exchange(&cpus.classes[qos].granted, rq_max(granted, 0)) &&
        granted < 0)
        rq_log("cannot give %s workers their class_cpus: %s; they run where the others do",
               rq_qos_name(qos),
               granted == -EINVAL ? "the process may use none of them" : rq_errno_text(-granted));
}

void rq_cpus_follow(uint64_t now)
{
    if (now - cpus.measured_at < RQ_BUDGET_LASTS_NS)
        return;
    cpus.measured_at = now;
    struct rq_affinity own;
    int affinity = rq_thread_affinity(0, &own);
    set_budget((struct rq_budget){affinity, rq_budget_quota(rq_load_relaxed(&cpus.quota))});
    if (rq_affinity_equal(&own, &cpus.own))
        return;
    cpus.own = own;
    /* Before Linux 6.2, a change of the cpuset replaces every thread's affinity. */
    rq_each_class (qos) {
        rq_each_worker_in_use (worker, qos) {
            int tid = atomic_load(&worker->tid);
            if (tid && cpus.classes[qos].listed)
                pin(tid, qos);
        }
    }
}

void rq_cpus_enter(rq_qos qos)
{
    if (cpus.classes[qos].listed)
        pin(0, qos);
}

void rq_cpus_leave(rq_qos qos)
{
    if (cpus.classes[qos].listed)
        (void)rq_thread_set_affinity(0, &cpus.own);
}

int rq_class_cpus(rq_qos qos)
{
    int granted = rq_load_relaxed(&cpus.classes[qos].granted), most = rq_load_relaxed(&cpus.most);
    return granted ? rq_min(granted, most) : rq_load_relaxed(&rq_settings.running_cpus);
}

void rq_cpus_describe(rq_status *status)
{
    struct rq_budget budget = {rq_load_relaxed(&cpus.affinity), rq_load_relaxed(&cpus.quota)};
    status->cpus = rq_config_cpus(budget);
    status->affinity_cpus = budget.affinity;
    status->quota_cpus = budget.quota;
    rq_each_class (qos)
        status->class_cpus[qos] = rq_class_cpus(qos);
}
