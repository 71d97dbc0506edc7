/* idle.c - searches for work, sleeps, and retires spare workers.
 *
 * A worker marks itself idle, leaves .awake and .searching, and only then looks for work one last
 * time. A pusher publishes work and then reads those three; see dispatch.c. All are seq_cst.
 * No waker changes a count on the sleeper's behalf, so a preempted waker holds nobody up. */
#include "sched/core/idle.h"

#include "sched/core/config.h"
#include "sched/core/cpus.h"
#include "sched/core/deadline.h"
#include "sched/core/dispatch.h"
#include "sched/core/fiber_pool.h"
#include "sched/core/lifecycle.h"
#include "sched/core/poller.h"
#include "sched/core/turn.h"

#include <sched.h>

/* A lone runnable is best run by the worker that pushed it, which has its data. So a thief watches
 * that worker from one look to the next, and takes it only if the worker has not moved. */
struct search {
    struct worker *suspect;
    uint64_t suspect_turns;
    unsigned lone_sightings;
};

static bool may_steal_lone(struct search *search, struct worker *peer)
{
    uint64_t turns = rq_load_relaxed(&peer->published.turns);
    if (rq_load_relaxed(&peer->stalled) ||
        (search->suspect == peer && search->suspect_turns == turns))
        return true;
    /* Follow one peer at a time, and move on from one that is getting on by itself. */
    if (!search->suspect || search->suspect == peer)
        search->suspect = search->suspect ? NULL : peer;
    if (search->suspect == peer)
        search->suspect_turns = turns;
    search->lone_sightings++;
    return false;
}

static struct rq_runnable *steal_among(struct worker *self, struct search *search, bool near)
{
    struct class *cls = self->cls;
    for (int i = 1, slots = slots_of(cls); i < slots; i++) {
        struct worker *peer = cls->workers[(self->published.index + i) % slots];
        if (rq_worker_is_near(&self->published, &peer->published) != near)
            continue;
        size_t count = rq_run_queue_count(&peer->queue);
        if (!count || (count == 1 && !may_steal_lone(search, peer)))
            continue;
        struct rq_chain stolen = rq_run_queue_steal(&peer->queue, RQ_STEAL_AT_ONCE);
        struct rq_item *first = rq_chain_pop(&stolen);
        if (stolen.count)
            rq_run_queue_add(&self->queue, stolen, false);
        if (first)
            return rq_runnable_of(first);
    }
    return NULL;
}

static struct rq_runnable *steal(struct worker *self, struct search *search)
{
    if (search->suspect && !rq_run_queue_count(&search->suspect->queue))
        search->suspect = NULL;
    struct rq_runnable *stolen = steal_among(self, search, true);
    return stolen ? stolen : steal_among(self, search, false);
}

static bool keep_looking(const struct search *search, struct rq_spin *spin)
{
    if (rq_spin_on(spin))
        return true;
    if (!search->suspect || search->lone_sightings > 4)
        return false;
    rq_cpu_relax();
    spin->now = rq_now();
    return true;
}

static struct rq_runnable *search_for_work(struct worker *self, struct rq_spin *spin)
{
    struct class *cls = self->cls;
    struct search search = {0};
    for (bool polls = self->polls_first;
         !is_over(cls, &cls->max_active) && !must_retire(&self->published);) {
        struct rq_runnable *runnable = rq_worker_next(&self->published);
        if (!runnable && spin->now >= self->next_look) {
            self->next_look = spin->now + RQ_STEAL_INTERVAL_NS;
            runnable = steal(self, &search);
        }
        if (runnable)
            return runnable;
        /* Only now: what a peer holds is older, and that peer may be waiting for this very CPU. */
        if (polls)
            self->polls_first = rq_poller_poll(cls->qos) > 1;
        else if (!keep_looking(&search, spin))
            break;
        polls = false;
    }
    if (search.lone_sightings) { /* see rq_sched_push() */
        rq_store_relaxed(&cls->futile_tick, rq_load_relaxed(&rq_ticker.tick));
        rq_supervisor_ask(RQ_PACE_BRISK);
    }
    return NULL;
}

static bool is_needed(struct class *cls)
{
    bool count_lone = rq_load_relaxed(&cls->futile_tick) != rq_load_relaxed(&rq_ticker.tick);
    enum backlog backlog = rq_class_backlog(cls, count_lone);
    bool needed = rq_class_has_room(cls, backlog);
    if (backlog && !needed)
        rq_supervisor_ask(RQ_PACE_BRISK); /* as the pusher would have, but for this searcher */
    return needed;
}

/* Return: the class's next deadline if the caller is now the timer owner, else RQ_FOREVER. */
static uint64_t own_timer(struct worker *self)
{
    struct class *cls = self->cls;
    if (rq_deadline_has_owner(cls->qos))
        return RQ_FOREVER;
    if (!rq_class_has_room(cls, WORK_WAITS)) { /* so it could not fire the alarm */
        rq_deadline_cover(cls->qos);
        return RQ_FOREVER;
    }
    uint64_t deadline = atomic_load(&cls->alarms.next);
    rq_store_relaxed(&self->wakes_at, deadline);
    atomic_store(&cls->timer_owner, self); /* pairs with rq_deadline_has_owner() */
    return deadline;
}

static void leave_search(struct worker *self)
{
    rq_worker_abandon_queue(self);
    atomic_fetch_sub(&self->cls->awake, 1);
    atomic_fetch_sub(&self->cls->searching, 1);
}

/* Return: false if there seemed to be work after all. */
static bool fall_asleep(struct worker *self, uint64_t retire_at)
{
    struct class *cls = self->cls;
    _Atomic uint64_t *idle = &cls->idle[self->published.index / 64];
    uint64_t bit = UINT64_C(1) << self->published.index % 64;

    /* Otherwise the next spin would yield to a pusher that has left. */
    rq_store_relaxed(&cls->pusher_cpu, -1);
    rq_sleeper_announce(&self->sleeper);
    atomic_store(&self->published.activity, RQ_IDLE);
    atomic_fetch_or(idle, bit);
    leave_search(self);

    bool sleeps =
        !is_needed(cls) && !atomic_load(&rq_runtime.stopping) && !must_retire(&self->published);
    if (sleeps) {
        uint64_t deadline = own_timer(self);
        self->polls_first = rq_poller_sleep(&self->published, rq_min(deadline, retire_at));
        atomic_compare_exchange_strong(&cls->timer_owner, &(struct worker *){self}, NULL);
    }

    atomic_fetch_add(&cls->searching, 1);
    atomic_fetch_add(&cls->awake, 1);
    atomic_fetch_and(idle, ~bit);
    atomic_store(&self->published.activity, RQ_AWAKE);
    rq_sleeper_rise(&self->sleeper);
    return sleeps;
}

/* The first workers have the rings, so they are the ones that stay. */
static bool is_spare(struct worker *self)
{
    int cpus = rq_class_cpus(self->published.qos);
    return self->published.index >= cpus && !self->published.has_forked &&
           rq_load_relaxed(&self->cls->threads) - rq_load_relaxed(&self->cls->parked) > cpus;
}

static void retire(struct worker *self)
{
    struct class *cls = self->cls;
    rq_fiber_put_spares(&self->published); /* first, as that may push what has waited for a stack */
    for (struct rq_runnable *left; (left = rq_run_queue_pop(&self->queue));)
        rq_inbox_add(&cls->inbox, &left->item);
    atomic_fetch_sub(&cls->threads, 1);
    leave_search(self);
    /* A pusher may count on it, and it may have been the poll owner. */
    rq_class_notify(cls,
                    rq_poller_is_unwatched(cls->qos) ? WORK_WAITS : rq_class_backlog(cls, true));
    rq_deadline_announce(cls->qos);
}

/* Before a turn, a worker could wake another: to watch the descriptors and the alarms meanwhile, or
 * as a helper. That costs more than short turns are worth, so it does so only after long ones. */
static void note_turns(struct worker *self, uint64_t now)
{
    _Atomic uint64_t *until = &self->cls->long_turns_until;
    uint64_t turns = rq_load_relaxed(&self->published.turns) - self->turns_before;
    self->turns_before += turns;
    if (turns && now - self->busy_since > turns * RQ_LONG_TURN_NS)
        rq_store_relaxed(until, now + RQ_LONG_TASKS_RECUR_NS);
    else if (turns && rq_load_relaxed(until) - 1 < now)
        rq_store_relaxed(until, 0);
}

static void note_cpu(struct worker *self)
{
    int cpu = sched_getcpu();
    unsigned node;
    rq_store_relaxed(&self->cls->worker_cpu, cpu);
    if (cpu != self->cpu && !getcpu(NULL, &node))
        rq_store_relaxed(&self->published.node, RQ_TUNED(node, (unsigned)cpu));
    self->cpu = cpu;
}

struct rq_runnable *rq_worker_await_work(struct worker *self)
{
    struct class *cls = self->cls;
    /* A spin does not see descriptors. */
    uint64_t deadline = rq_poller_is_unwatched(cls->qos) ? 0 : rq_load_relaxed(&cls->alarms.next);
    struct rq_spin spin = rq_spin_begin(&self->spin, &cls->pusher_cpu, deadline);
    uint64_t retire_at = spin.start + RQ_KEEP_SPARES_NS;
    note_turns(self, spin.start);
    struct rq_runnable *runnable;
    for (unsigned in_vain = 0; !(runnable = search_for_work(self, &spin));) {
        rq_spin_end(&spin, false);
        if (atomic_load(&rq_runtime.stopping)) {
            leave_search(self);
            return NULL;
        }
        if (must_retire(&self->published) ||
            (spin.now >= retire_at && is_spare(self) && !rq_run_queue_count(&self->queue))) {
            retire(self);
            return NULL;
        }
        if (spin.now >= retire_at)
            retire_at = spin.now + RQ_KEEP_SPARES_NS;
        /* Work stays out of reach for as long as a worker is preempted with its queue locked. */
        if (fall_asleep(self, is_spare(self) ? retire_at : RQ_FOREVER))
            in_vain = 0;
        else
            rq_back_off(&in_vain);
        spin.now = rq_now();
    }
    rq_spin_end(&spin, true);
    self->busy_since = spin.now;
    note_cpu(self);

    /* Pushers have been counting on the searchers. The last one passes that duty on. */
    if (atomic_fetch_sub(&cls->searching, 1) == 1)
        rq_class_notify(cls, rq_class_backlog(cls, true));
    rq_supervisor_rouse();
    return runnable;
}
