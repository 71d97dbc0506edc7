/* budget.c - the CPU budget, from affinity and the cgroup quota. */
#include "os/budget.h"

#include "os/cgroup/cgroup.h"
#include "os/thread.h"

#include <unistd.h>

double rq_budget_quota(double known)
{
    struct rq_cgroup own;
    double quota = rq_cgroup_locate(&own) ? rq_cgroup_quota(&own) : -1;
    return quota < 0 ? known : quota;
}

struct rq_budget rq_budget_measure(void)
{
    struct rq_affinity mask;
    return (struct rq_budget){rq_thread_affinity(getpid(), &mask), rq_budget_quota(0)};
}

int rq_budget_cpus(struct rq_budget budget)
{
    /* Round up, or part of the quota could never be used. */
    if (budget.quota > 0 && budget.quota < budget.affinity)
        return (int)budget.quota + (budget.quota > (int)budget.quota);
    return budget.affinity;
}
