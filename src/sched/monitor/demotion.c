/* demotion.c - logs the first step down, and dismisses the classes that no longer need it. */
#include "sched/monitor/demotion.h"

#include "base/tuning.h"
#include "sched/core/pool.h"
#include "sched/core/priority.h"
#include "sched/monitor/reporter.h"
#include "uring/sleeper.h"

static struct use {
    uint64_t turns;     /* of all its workers, when they were last counted */
    uint64_t last_seen; /* when it last had work; 0 while it has queues or demotes nobody */
    bool is_dismissed;
} uses[RQ_QOS_END];

static bool has_begun_turns(rq_qos qos)
{
    uint64_t before = uses[qos].turns;
    uses[qos].turns = 0;
    rq_each_worker (worker, qos)
        uses[qos].turns += rq_load_relaxed(&worker->turns);
    return uses[qos].turns != before;
}

static void log_once(rq_qos upper, rq_qos lower, int nice)
{
    static bool has_logged;
    if (!has_logged)
        rq_report_line("the %s class steps down to nice %d while the %s class is in use, because "
                       "the kernel lets that rise no further (RLIMIT_NICE, CAP_SYS_NICE)",
                       rq_qos_name(lower), nice, rq_qos_name(upper));
    has_logged = true;
}

static void dismiss(rq_qos upper)
{
    uses[upper].is_dismissed = true;
    rq_priority_dismiss(upper);
    rq_each_class (qos)
        rq_each_worker_in_use (worker, qos)
            if (atomic_load(&worker->must_retire))
                rq_sleeper_wake(rq_worker_sleeper(worker));
}

static uint64_t tend(rq_qos qos, uint64_t now)
{
    struct use *use = &uses[qos];
    /* A new worker admits its class again. One that could not retire just goes on working. */
    if (use->is_dismissed && has_begun_turns(qos) && rq_pool_counts(qos, false).threads)
        rq_priority_admit(qos);
    use->is_dismissed &= !rq_priority_is_admitted(qos);

    int nice;
    rq_qos lower = rq_priority_is_admitted(qos) ? rq_priority_demoted_below(qos, &nice) : 0;
    if (lower)
        log_once(qos, lower, nice);
    if (!lower || rq_priority_has_queues(qos)) {
        use->last_seen = 0;
        return RQ_FOREVER;
    }
    struct rq_pool_counts pool = rq_pool_counts(qos, true);
    if (has_begun_turns(qos) || pool.awake || pool.parked || pool.has_backlog || !use->last_seen)
        use->last_seen = now;
    if (now < use->last_seen + RQ_KEEP_SPARES_NS)
        return use->last_seen + RQ_KEEP_SPARES_NS;
    dismiss(qos);
    return RQ_FOREVER;
}

uint64_t rq_demotions_tend(uint64_t now)
{
    uint64_t next = RQ_FOREVER;
    for (rq_qos qos = RQ_QOS_END - 1; qos > RQ_QOS_DEFAULT; qos--) {
        uint64_t again = tend(qos, now);
        next = rq_min(next, again);
    }
    return next;
}
