/* poller.c - one idle worker, the poll owner, watches the class's poll set as it sleeps. Busy
 * workers read the set between turns. If for a whole tick nobody does either, the supervisor pushes
 * a runnable that does, so no wait depends on a thread that is running user code. */
#include "sched/core/poller.h"

#include "sched/core/dispatch.h"
#include "sched/core/lifecycle.h"
#include "sched/core/ticker.h"
#include "sched/core/wake.h"
#include "uring/poll_set.h"

#include <unistd.h>

static struct rq_poll_set *set_of(struct poller *poller)
{
    return rq_load_acquire(&poller->set); /* pairs with open_set() */
}

static RQ_NOINLINE int open_set(struct poller *poller)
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

/* @key is any address that stays the same for the length of a wait. */
static atomic_int *count_for(rq_qos qos, const void *key)
{
    uint64_t hash = (uintptr_t)key * UINT64_C(0x9e3779b97f4a7c15);
    return &class_of(qos)->poller.waits[hash >> (64 - RQ_POLL_LINE_BITS)].count;
}

static int enter(rq_qos qos, const void *key, struct rq_poll_set **set)
{
    struct poller *poller = &class_of(qos)->poller;
    int err = set_of(poller) ? 0 : open_set(poller);
    if (err)
        return err;
    *set = set_of(poller);
    atomic_fetch_add(count_for(qos, key), 1); /* then read the flag; pairs with review_use() */
    if (!atomic_load(&poller->is_in_use))
        atomic_store(&poller->is_in_use, true); /* then read .owner; pairs with rq_poller_sleep() */
    if (!atomic_load(&poller->owner)) {
        rq_supervisor_ask(RQ_PACE_BRISK);
        if (rq_worker_class() != qos) /* a worker sees to this when it goes idle or steps aside */
            rq_class_notify(class_of(qos), WORK_WAITS);
    }
    return 0;
}

int rq_poller_enter_class(rq_qos qos, struct rq_poll_set **set)
{
    return enter(qos, NULL, set);
}

void rq_poller_leave_class(rq_qos qos)
{
    atomic_fetch_sub(count_for(qos, NULL), 1);
}

int rq_poller_enter(struct rq_poll_set **set)
{
    rq_qos own = rq_worker_class(), qos = own ? own : RQ_QOS_DEFAULT;
    int err = own ? 0 : rq_runtime_join_briefly();
    if (!err && (err = enter(qos, rq_current_strand(), set)) && !own)
        rq_runtime_leave();
    return err ? err : (int)qos;
}

void rq_poller_leave(rq_qos qos)
{
    atomic_fetch_sub(count_for(qos, rq_current_strand()), 1);
    if (!rq_worker_class())
        rq_runtime_leave();
}

bool rq_poller_is_unwatched(rq_qos qos)
{
    struct poller *poller = &class_of(qos)->poller;
    /* Pairs with the store of true, which follows that of .set. */
    return rq_load_acquire(&poller->is_in_use) && !atomic_load(&poller->owner);
}

int rq_poller_poll(rq_qos qos)
{
    struct poller *poller = &class_of(qos)->poller;
    struct rq_wakes wakes = {0};
    rq_store_relaxed(&poller->was_polled, true);
    int count = rq_poll_set_collect(set_of(poller), &wakes);
    rq_wake(&wakes);
    return count;
}

bool rq_poller_sleep(struct rq_worker *worker, uint64_t deadline)
{
    struct worker *self = worker_of(worker);
    struct poller *poller = &self->cls->poller;
    struct rq_poll_set *set = set_of(poller);
    if (!set || !rq_class_has_room(self->cls, WORK_WAITS) ||
        !atomic_compare_exchange_strong(&poller->owner, &(struct worker *){NULL}, self)) {
        rq_sleeper_sleep(&self->sleeper, deadline, NULL);
        return false;
    }
    struct rq_watched watched = {rq_poll_set_fd(set), atomic_load(&poller->doorbell)};
    bool ready = rq_sleeper_sleep(&self->sleeper, deadline, &watched);
    atomic_store(&poller->owner, NULL); /* then read .is_in_use; pairs with enter() */
    if (atomic_load(&poller->is_in_use))
        rq_supervisor_ask(RQ_PACE_BRISK);
    return ready;
}

static struct rq_runnable *rescue(struct rq_runnable *runnable)
{
    struct class *cls = rq_container_of(runnable, struct class, poller.rescue);
    bool unwatched = rq_poller_is_unwatched(cls->qos);
    atomic_store(&cls->poller.rescue_is_pending, false);
    /* If no worker could be started for it, it has outlasted a stop, and with that the set. */
    if (set_of(&cls->poller) && rq_poller_poll(cls->qos) && unwatched)
        rq_store_relaxed(&cls->long_turns_until, rq_after(RQ_LONG_TASKS_RECUR_NS));
    return NULL;
}

static bool has_waits(struct poller *poller)
{
    for (size_t i = 0; i < 1 << RQ_POLL_LINE_BITS; i++)
        if (atomic_load(&poller->waits[i].count))
            return true;
    return false;
}

/* Whoever misses a wait between the two stores is made up for by the rest of this tick. */
static void review_use(struct poller *poller)
{
    if (!rq_load_relaxed(&poller->is_in_use) || has_waits(poller))
        return;
    atomic_store(&poller->is_in_use, false); /* then read the counts; pairs with enter() */
    if (has_waits(poller))
        atomic_store(&poller->is_in_use, true);
}

bool rq_poller_tend(rq_qos qos)
{
    struct poller *poller = &class_of(qos)->poller;
    if (!set_of(poller))
        return false;
    review_use(poller);
    bool unwatched = rq_poller_is_unwatched(qos),
         polled = atomic_exchange(&poller->was_polled, false);
    if (!polled && unwatched && poller->was_unwatched) {
        if (!atomic_exchange(&poller->rescue_is_pending, true)) {
            poller->rescue.run = rescue;
            rq_sched_push(qos, &poller->rescue);
        } else if (!atomic_load(&class_of(qos)->awake)) {
            /* Perhaps no worker can be started. None is awake to hold a lock of the set. */
            rq_poller_poll(qos);
        }
    }
    return poller->was_unwatched = unwatched;
}

/* Field by field, since a thread that has woken the last fiber may still be reading .owner. */
void rq_poller_close(rq_qos qos)
{
    struct poller *poller = &class_of(qos)->poller;
    struct rq_poll_set *set = atomic_exchange(&poller->set, NULL);
    if (set)
        rq_poll_set_close(set);
    int doorbell = atomic_exchange(&poller->doorbell, 0);
    if (doorbell)
        close(doorbell);
    atomic_store(&poller->is_in_use, false);
    poller->was_unwatched = false;
}
