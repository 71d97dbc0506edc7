/* stats.c - reads the scheduler's counters. */
#include <ringq/stats.h>

#include "base/error.h"
#include "base/options.h"
#include "sched/state.h"

static void add_wakeups(rq_wakeups *sum, struct rq_ring *ring)
{
    sum->doorbells += rq_peek(&ring->doorbells);
    sum->timeouts += rq_peek(&ring->timeouts);
}

int rq_class_stats_get_sized(rq_qos qos, rq_class_stats *stats, size_t stats_size)
{
    if (!rq_qos_is_valid(qos) || qos == RQ_QOS_UNSET)
        return rq_failf(EINVAL, "qos is %d, which is no class", (int)qos);
    if (!stats)
        return rq_fail(EINVAL, "stats is NULL");
    struct rq_class *cls = rq_class_of(qos);
    rq_class_stats now = {.threads = rq_peek(&cls->threads),
                          .parked = rq_peek(&cls->parked),
                          .blocked = rq_peek(&cls->blocked)};
    rq_each_worker (worker, cls) {
        now.idle += rq_peek(&worker->activity) == RQ_IDLE;
        add_wakeups(&now.wakeups, &worker->ring);
    }
    rq_results_write(stats, stats_size, &now, sizeof now);
    return 0;
}

rq_wakeups rq_supervisor_wakeups(void)
{
    rq_wakeups wakeups = {0};
    if (atomic_load(&rq_runtime.supervisor.is_open))
        add_wakeups(&wakeups, &rq_runtime.supervisor.ring);
    return wakeups;
}
