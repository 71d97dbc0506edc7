/* poller.c - sees to it that some worker of each class reads the class's poll set.
 *
 * One idle worker, the watcher, polls the set through its ring. Busy workers read it between
 * turns. If for a whole tick nobody does either, the supervisor pushes a runnable that does, so no
 * wait depends on the ring of a thread that is running user code. While the class has a minder (see
 * round.h), nobody watches. */
#include "sched/poller.h"

#include "base/clock.h"
#include "sched/dispatch.h"
#include "sched/round.h"
#include "sched/supervisor.h"
#include "uring/poll_set.h"

#include <string.h>
#include <unistd.h>

#define HANDOVER_SPELL_NS RQ_MS(250)

static struct rq_poll_set *set_of(struct rq_class *cls)
{
    return rq_load_acquire(&cls->poller.set); /* pairs with open_set() */
}

static RQ_NOINLINE int open_set(struct rq_poller *poller)
{
    int doorbell = rq_doorbell_open();
    if (doorbell < 0)
        return doorbell;
    if (!atomic_compare_exchange_strong(&poller->doorbell, &(int){0}, doorbell))
        close(doorbell);
    struct rq_poll_set *set;
    int err = rq_poll_set_open(&set);
    if (!err && !atomic_compare_exchange_strong(&poller->set, &(struct rq_poll_set *){NULL}, set))
        rq_poll_set_close(set);
    return err;
}

int rq_poller_enter(rq_qos qos, struct rq_poll_set **set)
{
    struct rq_class *cls = rq_class_of(qos);
    int err = set_of(cls) ? 0 : open_set(&cls->poller);
    if (err)
        return err;
    *set = set_of(cls);
    atomic_fetch_add(&cls->poller.waiting, 1);
    if (!atomic_load(&cls->poller.watcher))
        rq_supervisor_ask(RQ_PACE_BRISK);
    return 0;
}

void rq_poller_leave(rq_qos qos)
{
    atomic_fetch_sub(&rq_class_of(qos)->poller.waiting, 1);
}

int rq_poller_poll(struct rq_worker *self)
{
    struct rq_poller *poller = &self->cls->poller;
    struct rq_chain ready = {0};
    rq_round_end(self);
    rq_store_relaxed(&poller->was_polled, true);
    int count = rq_poll_set_collect(set_of(self->cls), &ready);
    if (!ready.count) {
        rq_round_stop_minding(self);
        return count;
    }
    rq_runlist_append(&self->runlist, ready);
    rq_round_begin(self,
                   count < RQ_EVENTS_PER_POLL && !rq_load_relaxed(&self->cls->hands_over_watch));
    return count;
}

bool rq_poller_sleep(struct rq_worker *self, uint64_t deadline)
{
    struct rq_poller *poller = &self->cls->poller;
    struct rq_poll_set *set = set_of(self->cls);
    rq_round_end(self);
    if (!set || rq_load_relaxed(&self->cls->minder) ||
        !rq_class_has_room(self->cls, RQ_BACKLOG_WORK) ||
        !atomic_compare_exchange_strong(&poller->watcher, &(struct rq_worker *){NULL}, self)) {
        rq_sleeper_sleep(&self->sleeper, deadline, NULL);
        return false;
    }
    struct rq_watched watched = {rq_poll_set_fd(set), atomic_load(&poller->doorbell)};
    bool ready = rq_sleeper_sleep(&self->sleeper, deadline, &watched);
    atomic_store(&poller->watcher, NULL); /* then read .waiting; pairs with rq_poller_enter() */
    if (atomic_load(&poller->waiting))
        rq_supervisor_ask(RQ_PACE_BRISK);
    return ready;
}

static struct rq_runnable *rescue(struct rq_runnable *runnable, struct rq_worker *self)
{
    (void)runnable;
    struct rq_poller *poller = &self->cls->poller;
    bool unwatched = rq_poller_is_unwatched(self->cls);
    atomic_store(&poller->rescue_is_out, false);
    if (rq_poller_poll(self) && unwatched)
        rq_store_relaxed(&poller->was_neglected, true);
    return NULL;
}

bool rq_poller_tend(struct rq_class *cls, uint64_t now)
{
    struct rq_poller *poller = &cls->poller;
    if (!set_of(cls))
        return false;
    /* Tasks here run long, so for a while it pays to wake another watcher before each. */
    if (atomic_exchange(&poller->was_neglected, false))
        poller->hand_over_until = now + HANDOVER_SPELL_NS;
    rq_store_relaxed(&cls->hands_over_watch, now < poller->hand_over_until);

    bool unwatched = rq_poller_is_unwatched(cls);
    bool polled = atomic_exchange(&poller->was_polled, false);
    if (!polled && unwatched && poller->was_unwatched &&
        !atomic_exchange(&poller->rescue_is_out, true)) {
        poller->rescue.run = rescue;
        rq_sched_push(cls->qos, &poller->rescue);
    }
    poller->was_unwatched = unwatched;
    return unwatched;
}

void rq_poller_close(struct rq_class *cls)
{
    if (set_of(cls))
        rq_poll_set_close(set_of(cls));
    if (atomic_load(&cls->poller.doorbell))
        close(atomic_load(&cls->poller.doorbell));
    memset(&cls->poller, 0, sizeof cls->poller);
    rq_store_relaxed(&cls->hands_over_watch, false);
}
