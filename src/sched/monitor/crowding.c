/* crowding.c - when to try one worker or all, and which has won. */
#include "sched/monitor/crowding.h"

#include "base/compiler.h"
#include "base/tuning.h"

void rq_crowding_tick(struct rq_crowding *crowding, uint64_t operations, int workers, uint64_t now,
                      uint64_t span)
{
    bool was_trial = crowding->is_trial, had_won = crowding->is_alone != was_trial;
    bool is_tiny = workers && operations * RQ_TINY_OPERATION_NS >= span * (unsigned)workers;
    double took = is_tiny ? (double)span / (double)operations : 0;
    *(crowding->is_alone ? &crowding->alone_ns : &crowding->together_ns) = took;
    bool wins = (had_won || was_trial) && crowding->alone_ns > 0 &&
                crowding->alone_ns * RQ_ALONE_GAINS < crowding->together_ns;

    /* A trial costs the workers of the faster way up to a tick each. */
    if (was_trial || wins != had_won) {
        uint64_t most = RQ_MOST_REST_NS * (wins ? 1U : (unsigned)crowding->workers);
        uint64_t longer = rq_min(4 * rq_max(crowding->rest_ns, RQ_LEAST_REST_NS), most);
        crowding->rest_ns = wins == had_won ? longer : RQ_LEAST_REST_NS;
        crowding->next_trial = now + crowding->rest_ns;
    }
    crowding->is_trial =
        now >= crowding->next_trial && (wins || (workers > 1 && took > RQ_LEAST_OPERATION_NS));
    if (crowding->is_trial && !wins)
        crowding->workers = workers;
    crowding->is_alone = wins != crowding->is_trial;
}
