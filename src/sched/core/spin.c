/* spin.c - a thread spins only while that costs less than the wake-ups that it saves.
 *
 * Time spent spinning is a debt, and each sleep that a spin has spared pays back the cost of a
 * wake-up. A thread that is deep in debt does not spin. Every wait forgives a
 * little, so it tries again now and then. */
#include "sched/core/spin.h"

#include "base/clock.h"
#include "base/tuning.h"

#include <sched.h>

enum {
    MOST_DEBT_NS = 4 * RQ_SPIN_NS,
    FORGIVEN_NS = RQ_WAKE_COST_NS / 25
};

struct rq_spin rq_spin_begin(struct rq_spin_budget *budget, const atomic_int *partner_cpu,
                             uint64_t deadline)
{
    uint64_t now = rq_now();
    uint64_t end = now + (budget->debt_ns < MOST_DEBT_NS ? RQ_SPIN_NS : 0);
    budget->debt_ns = rq_max(budget->debt_ns - FORGIVEN_NS, 0);
    return (struct rq_spin){budget, partner_cpu, now, now, end < deadline ? end : now};
}

bool rq_spin_on(struct rq_spin *spin)
{
    if (spin->now >= spin->end)
        return false;
    /* Yield only to the partner: yielding to anyone else can cost a whole slice. */
    if (spin->partner_cpu && rq_load_relaxed(spin->partner_cpu) == sched_getcpu())
        sched_yield();
    else
        rq_cpu_relax();
    spin->now = rq_now();
    return true;
}

void rq_spin_end(struct rq_spin *spin, bool succeeded)
{
    int64_t spent = (int64_t)(rq_min(spin->now, spin->end) - spin->start);
    if (spent) {
        int64_t debt = spin->budget->debt_ns + spent - (succeeded ? (int)RQ_WAKE_COST_NS : 0);
        spin->budget->debt_ns = rq_max(debt, 0);
    }
    spin->start = spin->end = spin->now; /* a second call changes nothing */
}
