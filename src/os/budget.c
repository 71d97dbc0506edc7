/* budget.c - the CPU budget, from affinity and the cgroup quota. */
#include "os/budget.h"

#include "os/cgroup/cgroup.h"
#include "os/thread.h"

struct rq_budget rq_budget_measure(void)
{
    struct rq_cgroup own;
    struct rq_budget budget = {.affinity = rq_thread_main_cpu_count(),
                               .quota = rq_cgroup_locate(&own) ? rq_cgroup_quota(&own) : 0};
    budget.cpus = budget.affinity;
    /* Round up, or part of the quota could never be used. */
    if (budget.quota > 0 && budget.quota < budget.affinity)
        budget.cpus = (int)budget.quota + (budget.quota > (int)budget.quota);
    return budget;
}
