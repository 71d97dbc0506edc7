/* crowding.c - when to try one worker or all, and which has won. */
#include "sched/monitor/crowding.h"

#include "base/compiler.h"
#include "base/tuning.h"

/* @took is the time for each operation in the last tick, or 0 if they were not tiny. */
static bool one_worker_wins(struct rq_crowding *crowding, double took)
{
    double before = crowding->alone_ns;
    *(crowding->is_alone ? &crowding->alone_ns : &crowding->together_ns) = took;
    double alone = crowding->alone_ns;
    bool is_faster = alone > 0 && alone * RQ_ALONE_GAINS < crowding->together_ns;
    if (crowding->is_trial) {
        crowding->alone_ns = crowding->together_ns; /* it takes a tick to settle */
        return is_faster;
    }
    /* A sudden drop means other work, which is better off with a CPU of its own. */
    return crowding->is_alone && is_faster && took < before * RQ_ALONE_MAY_SLOW_BY;
}

/* Each spell alone that does not last has held other work up for about a tick. So those get rarer,
 * and the more so the more workers they stop. */
static uint64_t time_to_next_trial(struct rq_crowding *crowding, bool wins, uint64_t now)
{
    uint64_t spell = now - crowding->alone_since;
    if (wins)
        return rq_min(rq_max(3 * spell, RQ_LEAST_REST_NS), RQ_MOST_REST_NS);
    uint64_t longer = rq_min(4 * crowding->rest_ns, RQ_MOST_REST_NS * (unsigned)crowding->workers);
    crowding->rest_ns = rq_max(spell < RQ_LASTING_SPELL_NS ? longer : 0, RQ_LEAST_REST_NS);
    return crowding->rest_ns;
}

void rq_crowding_tick(struct rq_crowding *crowding, uint64_t operations, int workers, uint64_t now,
                      uint64_t span)
{
    bool is_tiny = workers && operations * RQ_TINY_OPERATION_NS >= span * (unsigned)workers;
    double took = is_tiny ? (double)span / (double)operations : 0;
    bool wins = one_worker_wins(crowding, took);
    if (crowding->is_trial || wins != crowding->is_alone)
        crowding->next_trial = now + time_to_next_trial(crowding, wins, now);

    crowding->is_trial =
        now >= crowding->next_trial && (wins || (workers > 1 && took > RQ_LEAST_OPERATION_NS));
    crowding->is_alone = wins != crowding->is_trial;
    if (crowding->is_trial && crowding->is_alone) {
        crowding->workers = workers;
        crowding->alone_since = now;
    }
}
