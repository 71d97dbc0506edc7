/* round.c - decides whether a batch of ready fibers is worth waking another worker for. */
#include "sched/round.h"

#include "base/clock.h"
#include "sched/dispatch.h"
#include "sched/supervisor.h"

/* Each of a minder's turns is shorter than a wake-up, and all of them add up to little. */
#define BRIEF_TURN_NS RQ_US(30)
#define BRIEF_ROUND_NS RQ_US(500)

void rq_round_end(struct rq_worker *self)
{
    struct rq_round *round = &self->round;
    uint64_t turns = rq_load_relaxed(&self->turns) - round->first_turn;
    if (round->began && turns)
        round->turn_ns = (rq_now() - round->began) / turns;
    round->began = 0;
}

void rq_round_begin(struct rq_worker *self, bool may_mind)
{
    struct rq_class *cls = self->cls;
    struct rq_round *round = &self->round;
    rq_round_end(self);
    round->began = rq_now();
    round->first_turn = rq_load_relaxed(&self->turns);
    size_t count = rq_runlist_count(&self->runlist);
    bool brief = round->turn_ns < BRIEF_TURN_NS && round->turn_ns * count < BRIEF_ROUND_NS;
    if (!may_mind || !brief)
        rq_round_stop_minding(self);
    else if (!rq_load_relaxed(&cls->minder))
        rq_store_relaxed(&cls->minder, self);
    if (rq_round_is_minder(self)) {
        rq_store_relaxed(&cls->minder_is_brisk, true);
        rq_supervisor_ask(RQ_PACE_BRISK);
    } else if (count > 1) {
        rq_class_notify(cls, RQ_BACKLOG_WORK);
    }
}

void rq_round_tend(struct rq_class *cls)
{
    if (rq_load_relaxed(&cls->minder) && !atomic_exchange(&cls->minder_is_brisk, false))
        rq_store_relaxed(&cls->minder, NULL);
}
