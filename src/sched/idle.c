/* idle.c - searches for work, sleeps on the ring, and retires spare workers.
 *
 * A worker marks itself idle, leaves .awake and .searching, and only then looks for work one last
 * time. A pusher publishes work and then reads those three; see dispatch.c. All are seq_cst.
 * No waker changes a count on the sleeper's behalf, so a preempted waker holds nobody up. */
#include "sched/idle.h"

#include "base/clock.h"
#include "sched/alarm.h"
#include "sched/dispatch.h"
#include "sched/poller.h"
#include "sched/round.h"
#include "sched/supervisor.h"

#include <sched.h>

#define RETIRE_AFTER_NS RQ_TUNED(RQ_SEC(1), RQ_MS(2))
/* Each look at a peer costs that peer a cache miss. It is also how long a peer gets to come back
 * for its lone runnable, which then runs where its data is. */
#define PEER_INTERVAL_NS RQ_US(3)
/* A sleep this short would cost more CPU than it saves, and end late. */
#define SHORTEST_SLEEP_NS RQ_US(20)
#define LONE_PATIENCE_NS RQ_US(20)

enum {
    STEAL_MOST = RQ_TUNED(64, 2)
};

struct search {
    uint64_t next_peer_look;
    struct rq_worker *suspect; /* held a lone runnable at the last look */
    uint64_t suspect_turns;
    bool saw_lone;
};

static bool may_steal_lone(struct search *search, struct rq_worker *peer)
{
    uint64_t turns = rq_load_relaxed(&peer->turns);
    if (rq_load_relaxed(&peer->stalled) ||
        (search->suspect == peer && search->suspect_turns == turns))
        return true;
    /* Follow one peer at a time, and move on from one that is getting on by itself. */
    if (!search->suspect || search->suspect == peer)
        search->suspect = search->suspect ? NULL : peer;
    if (search->suspect == peer)
        search->suspect_turns = turns;
    search->saw_lone = true;
    return false;
}

static struct rq_runnable *steal(struct rq_worker *self, struct search *search)
{
    struct rq_class *cls = self->cls;
    if (rq_class_is_over(cls, &cls->allowance))
        return NULL;
    if (search->suspect && !rq_runlist_count(&search->suspect->runlist))
        search->suspect = NULL;
    int slots = rq_load_acquire(&cls->slots);
    for (int i = 1; i < slots; i++) {
        struct rq_worker *peer = cls->workers[(self->index + i) % slots];
        size_t count = rq_runlist_count(&peer->runlist);
        if (!count || (count == 1 && !may_steal_lone(search, peer)))
            continue;
        struct rq_chain loot = rq_runlist_steal(&peer->runlist, STEAL_MOST);
        struct rq_item *first = rq_chain_pop(&loot);
        if (loot.count)
            rq_runlist_append(&self->runlist, loot);
        if (first)
            return rq_runnable_of(first);
    }
    return NULL;
}

static bool keep_looking(struct rq_worker *self, const struct search *search, struct rq_spin *spin,
                         uint64_t began)
{
    if (rq_class_is_over(self->cls, &self->cls->allowance))
        return false;
    if (rq_spin_on(spin))
        return true;
    if (rq_load_relaxed(&self->cls->next_deadline) > spin->now + SHORTEST_SLEEP_NS &&
        !(search->saw_lone && spin->now < began + LONE_PATIENCE_NS))
        return false;
    rq_cpu_relax();
    spin->now = rq_now();
    return true;
}

static struct rq_runnable *search_for_work(struct rq_worker *self, struct rq_spin *spin,
                                           bool *polled)
{
    struct search search = {0};
    uint64_t began = spin->now;
    if (self->polls_first) {
        int ready = rq_poller_poll(self);
        self->polls_first = ready > 1;
        *polled = ready > 0;
    }
    do {
        struct rq_runnable *runnable = rq_worker_next(self);
        if (!runnable && spin->now >= search.next_peer_look) {
            search.next_peer_look = spin->now + PEER_INTERVAL_NS;
            runnable = steal(self, &search);
        }
        if (runnable)
            return runnable;
    } while (keep_looking(self, &search, spin, began));
    if (search.saw_lone) {
        rq_store_relaxed(&self->cls->futile_tick, rq_load_relaxed(&rq_runtime.tick));
        rq_supervisor_ask(RQ_PACE_BRISK);
    }
    return NULL;
}

static bool is_needed(struct rq_class *cls)
{
    bool count_lone = rq_load_relaxed(&cls->futile_tick) != rq_load_relaxed(&rq_runtime.tick);
    enum rq_backlog backlog = rq_class_backlog(cls, count_lone);
    bool needed = rq_class_has_room(cls, backlog);
    if (backlog && !needed)
        rq_supervisor_ask(RQ_PACE_BRISK); /* as the pusher would have, but for this searcher */
    return needed;
}

/* Return: the earliest deadline if the caller is now its keeper, else RQ_FOREVER. */
static uint64_t keep_time(struct rq_worker *self)
{
    struct rq_class *cls = self->cls;
    uint64_t deadline = atomic_load(&cls->next_deadline);
    if (rq_alarms_are_kept(cls, deadline))
        return RQ_FOREVER;
    if (!rq_class_has_room(cls, RQ_BACKLOG_WORK)) { /* so it could not fire them */
        rq_alarms_cover(cls);
        return RQ_FOREVER;
    }
    rq_store_relaxed(&self->keeps_until, deadline);
    atomic_store(&cls->keeper, self); /* pairs with rq_alarms_are_kept() */
    return deadline;
}

static void leave_search(struct rq_worker *self)
{
    rq_round_stop_minding(self);
    rq_worker_abandon_list(self);
    atomic_fetch_sub(&self->cls->awake, 1);
    atomic_fetch_sub(&self->cls->searching, 1);
}

static void fall_asleep(struct rq_worker *self, uint64_t retire_at)
{
    struct rq_class *cls = self->cls;
    _Atomic uint64_t *idle = &cls->idle[self->index / 64];
    uint64_t bit = UINT64_C(1) << self->index % 64;

    rq_store_relaxed(&cls->pusher_cpu,
                     -1); /* or it would go on yielding to a pusher that has left */
    rq_sleeper_announce(&self->sleeper);
    atomic_store(&self->activity, RQ_IDLE);
    atomic_fetch_or(idle, bit);
    leave_search(self);

    if (!is_needed(cls) && !atomic_load(&rq_runtime.stopping)) {
        uint64_t deadline = keep_time(self);
        self->polls_first = rq_poller_sleep(self, rq_min(deadline, retire_at));
        atomic_compare_exchange_strong(&cls->keeper, &(struct rq_worker *){self}, NULL);
    }

    atomic_fetch_add(&cls->searching, 1);
    atomic_fetch_add(&cls->awake, 1);
    atomic_fetch_and(idle, ~bit);
    atomic_store(&self->activity, RQ_AWAKE);
    rq_sleeper_rise(&self->sleeper);
}

static bool is_spare(struct rq_class *cls)
{
    return rq_load_relaxed(&cls->threads) - rq_load_relaxed(&cls->parked) > rq_runtime.config.cpus;
}

static bool try_to_retire(struct rq_worker *self)
{
    struct rq_class *cls = self->cls;
    if (rq_runlist_count(&self->runlist))
        return false;
    if (atomic_fetch_sub(&cls->threads, 1) - rq_load_relaxed(&cls->parked) <=
        rq_runtime.config.cpus) {
        atomic_fetch_add(&cls->threads, 1);
        return false;
    }
    leave_search(self);
    rq_class_notify(cls, rq_class_backlog(cls, true)); /* a pusher may have counted on it */
    return true;
}

struct rq_runnable *rq_worker_await_work(struct rq_worker *self)
{
    struct rq_class *cls = self->cls;
    struct rq_spin spin = rq_spin_begin(&self->habit, &cls->pusher_cpu);
    uint64_t retire_at = spin.start + RETIRE_AFTER_NS,
             deadline = rq_load_relaxed(&cls->next_deadline);
    bool slept = false, polled = false;

    struct rq_runnable *runnable;
    while (!(runnable = search_for_work(self, &spin, &polled))) {
        if (atomic_load(&rq_runtime.stopping)) {
            leave_search(self);
            return NULL;
        }
        if (spin.now >= retire_at) {
            if (try_to_retire(self))
                return NULL;
            retire_at = spin.now + RETIRE_AFTER_NS;
        }
        fall_asleep(self, is_spare(cls) ? retire_at : RQ_FOREVER);
        slept = true;
        spin.now = rq_now();
    }
    rq_spin_end(&spin, slept);
    /* A spin does not see descriptors, and brings no deadline nearer. */
    self->habit.discouraged |= polled || deadline <= spin.now;

    rq_store_relaxed(&cls->worker_cpu, sched_getcpu());
    /* Pushers have been counting on the searchers; the last one passes that duty on. */
    if (atomic_fetch_sub(&cls->searching, 1) == 1)
        rq_class_notify(cls, rq_class_backlog(cls, true));
    rq_supervisor_rouse();
    return runnable;
}
