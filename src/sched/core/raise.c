/* raise.c - raises a worker's nice value and its group's weight. Where the kernel allows neither,
 * it keeps the workers of the classes in between off that worker's CPU: unlike a nice value, an
 * affinity can be restored without privilege, and it acts on a task that never calls ringq. */
#include "sched/core/raise.h"

#include "base/tuning.h"
#include "os/thread.h"
#include "sched/core/priority.h"
#include "sched/core/weights.h"

#include <ringq/memory.h>
#include <string.h>

static struct {
    bool has_requests, is_in_effect;
    int cleared_cpu; /* while .cleared_for is set */
    rq_qos cleared_for;
} raises;

/* What one round has found. */
struct round {
    rq_qos weights[RQ_QOS_END]; /* whose weight each class is to have, or 0 */
    rq_qos clears_for;          /* the best class that waits for a starved worker, or 0 */
    int cpu;                    /* that worker's */
    int checks;
};

bool rq_can_raise(void)
{
    return rq_priority_can_raise() || rq_weights_are_in_effect();
}

void rq_raise_request(struct rq_worker *worker, rq_qos qos)
{
    if (qos <= worker->qos || qos <= worker->raise.owed)
        return;
    worker->raise.owed = (uint8_t)qos;
    raises.has_requests = true;
}

/* The value is set in every round, because the worker may have given it up meanwhile. */
static void renice(struct rq_worker *worker, int tid)
{
    struct rq_raise *raise = &worker->raise;
    bool raises_now = tid && raise->owed && rq_priority_can_raise();
    if (raises_now)
        rq_store_relaxed(&raise->is_raised, true);
    else if (!rq_load_relaxed(&raise->is_raised))
        return;
    if (tid)
        rq_priority_assign(tid, raises_now ? raise->owed : worker->qos);
    rq_store_relaxed(&raise->is_raised, raises_now);
}

/* Whether it has had under half of a CPU since an earlier round. It then stays starved for as long
 * as it is runnable, or the others would be let back just because it is getting on. */
static bool is_starved(struct rq_worker *worker, uint64_t now)
{
    struct rq_raise *raise = &worker->raise;
    uint64_t cpu_ns = rq_thread_cpu_ns(worker->cpu_clock);
    if (raise->seen_at && now - raise->seen_at < RQ_FINE_TICK_NS / 2)
        return raise->is_starved;
    raise->is_starved |= raise->seen_at && cpu_ns - raise->cpu_ns < (now - raise->seen_at) / 2;
    raise->seen_at = now;
    raise->cpu_ns = cpu_ns;
    return raise->is_starved;
}

/* A weight and a cleared CPU cost other workers something, so they are for a runnable one only. */
static void look_at(struct rq_worker *worker, int tid, struct round *round, uint64_t now)
{
    rq_qos owed = worker->raise.owed;
    bool has_weights = rq_weights_are_in_effect();
    int cpu = -1;
    bool asks = tid && owed && (has_weights || !rq_priority_can_raise()) &&
                round->checks++ < RQ_CHECKS_PER_TICK;
    if (!asks || rq_thread_state(tid, &cpu) == 1) {
        worker->raise.seen_at = 0;
        worker->raise.is_starved = false;
    } else if (has_weights) {
        round->weights[worker->qos] = rq_max(round->weights[worker->qos], owed);
    } else if (is_starved(worker, now) && owed > round->clears_for && cpu >= 0) {
        round->clears_for = owed;
        round->cpu = cpu;
    }
}

static void let_back(struct rq_worker *worker)
{
    struct rq_raise *raise = &worker->raise;
    if (raise->held_tid && raise->held_tid == atomic_load(&worker->tid))
        rq_thread_restore_cpu(raise->held_tid, raises.cleared_cpu, raise->affinity);
    raise->held_tid = 0;
}

static void hold_back(struct rq_worker *worker, int cpu)
{
    struct rq_raise *raise = &worker->raise;
    int tid = atomic_load(&worker->tid);
    if (!tid || raise->held_tid == tid || atomic_load(&worker->activity) != RQ_AWAKE)
        return;
    if (!raise->affinity && !(raise->affinity = rq_alloc(sizeof *raise->affinity)))
        return;
    raise->held_tid = tid; /* first, for a child that it forks meanwhile */
    if (!rq_thread_avoid_cpu(tid, cpu, raise->affinity))
        raise->held_tid = 0;
}

static void clear_cpu(const struct round *round)
{
    bool moves = !round->clears_for || round->cpu != raises.cleared_cpu;
    rq_each_class (qos)
        rq_each_worker (worker, qos)
            if (moves || qos >= round->clears_for || worker->raise.owed)
                let_back(worker);
    raises.cleared_for = round->clears_for;
    raises.cleared_cpu = round->cpu;
    for (rq_qos qos = RQ_QOS_BACKGROUND; qos < round->clears_for; qos++)
        rq_each_worker_in_use (worker, qos)
            if (!worker->raise.owed)
                hold_back(worker, round->cpu);
}

bool rq_raise_apply(uint64_t now)
{
    if (!raises.has_requests && !raises.is_in_effect)
        return false;
    struct round round = {0};
    rq_each_class (qos) {
        rq_each_worker (worker, qos) {
            int tid = atomic_load(&worker->tid);
            renice(worker, tid);
            look_at(worker, tid, &round, now);
        }
        rq_weights_lend(qos, round.weights[qos]);
    }
    if (round.clears_for || raises.cleared_for)
        clear_cpu(&round);
    rq_each_class (qos)
        rq_each_worker (worker, qos)
            worker->raise.owed = 0;
    raises.is_in_effect = raises.has_requests;
    raises.has_requests = false;
    return raises.is_in_effect;
}

void rq_raise_end_own(struct rq_worker *self)
{
    if (rq_load_relaxed(&self->raise.is_raised))
        rq_priority_assign(0, self->qos);
}

void rq_raise_forget(struct rq_worker *self)
{
    if (self && self->raise.held_tid)
        rq_thread_restore_cpu(0, raises.cleared_cpu, self->raise.affinity);
    memset(&raises, 0, sizeof raises);
}
