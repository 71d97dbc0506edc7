/* shutdown.c - lets go of spawned tasks, at a shutdown and in a forked child. */
#include "graph/shutdown.h"

#include "graph/access.h"
#include "graph/dependency_wait.h"
#include "graph/family.h"
#include "graph/steal_pool.h"
#include "sched/core/deadline.h"
#include "sched/core/pool.h"

static struct rq_runnable *end_all_delays(struct rq_runnable *runnable)
{
    rq_free(runnable);
    rq_alarms_hasten(rq_class_alarms(rq_worker_class()), rq_end_delay);
    rq_runtime_leave();
    return NULL;
}

void rq_spawn_hasten_delays(void)
{
    rq_each_class (qos) {
        /* With a backlog, these runnables would pile up behind stuck workers. */
        if (!rq_runtime_loose_tasks() || rq_pool_counts(qos, true).has_backlog ||
            rq_load_relaxed(&rq_class_alarms(qos)->next) == RQ_FOREVER)
            continue;
        struct rq_runnable *runnable = rq_alloc(sizeof *runnable);
        if (!runnable || !rq_runtime_try_join()) {
            rq_free(runnable);
            continue;
        }
        *runnable = (struct rq_runnable){.run = end_all_delays};
        rq_sched_push(qos, runnable);
    }
}

void rq_graph_forget(void)
{
    rq_accesses_forget();
    rq_steal_pools_forget();
    rq_family_forget();
}
