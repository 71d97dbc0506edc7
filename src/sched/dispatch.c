/* dispatch.c - where runnables go, in which order a worker takes them, and who is woken.
 *
 * A worker pushes to its own list; every other thread pushes to the class's inbox, lock-free.
 * Invariant: after a push, a searching worker will see it, or an idle one is woken, or as many are
 * awake as are allowed and each of those searches before it sleeps. The pusher writes the work,
 * then reads .searching and .awake; idle.c does the reverse. */
#include "sched/dispatch.h"

#include "base/clock.h"
#include "sched/alarm.h"
#include "sched/poller.h"
#include "sched/round.h"
#include "sched/supervisor.h"

#include <sched.h>

static bool has_helpers(struct rq_class *cls)
{
    return rq_inbox_has_items(&cls->helper_inbox) || rq_runlist_settled_count(&cls->helpers);
}

enum rq_backlog rq_class_backlog(struct rq_class *cls, bool count_lone)
{
    if (rq_inbox_has_items(&cls->inbox) || rq_has_passed(atomic_load(&cls->next_deadline)))
        return RQ_BACKLOG_WORK;
    bool lone = false;
    rq_each_worker (worker, cls) {
        size_t count = rq_runlist_settled_count(&worker->runlist);
        bool minds = rq_round_is_minder(worker);
        if ((count > 1 && !minds) || (count && atomic_load(&worker->stalled)))
            return RQ_BACKLOG_WORK;
        lone |= count && count_lone && !minds;
    }
    return lone ? RQ_BACKLOG_LONE : has_helpers(cls) ? RQ_BACKLOG_HELPERS : RQ_BACKLOG_NONE;
}

bool rq_class_has_room(struct rq_class *cls, enum rq_backlog backlog)
{
    atomic_int *allowed = backlog == RQ_BACKLOG_HELPERS ? &cls->helper_allowance : &cls->allowance;
    return backlog != RQ_BACKLOG_NONE && atomic_load(&cls->awake) < atomic_load(allowed);
}

static bool is_free_to_go(struct rq_worker *idle)
{
    return idle && idle != rq_load_relaxed(&idle->cls->keeper) &&
           idle != rq_load_relaxed(&idle->cls->poller.watcher);
}

/* Every waker picks the same one, so wakes merge; the lowest, so spare workers get to retire. */
bool rq_class_wake_idle(struct rq_class *cls)
{
    struct rq_worker *choice = NULL;
    int slots = rq_load_acquire(&cls->slots);
    for (int word = 0; word * 64 < slots && !is_free_to_go(choice); word++) {
        uint64_t bits = atomic_load(&cls->idle[word]); /* pairs with fall_asleep() */
        for (; bits && !is_free_to_go(choice); bits &= bits - 1)
            choice = cls->workers[word * 64 + __builtin_ctzll(bits)];
    }
    if (!choice)
        return false;
    rq_sleeper_wake(&choice->sleeper);
    rq_supervisor_rouse(); /* so that the worker need not, on its way to the task */
    return true;
}

void rq_class_notify(struct rq_class *cls, enum rq_backlog backlog)
{
    if (backlog == RQ_BACKLOG_NONE || atomic_load(&cls->searching))
        return;
    if (!rq_class_has_room(cls, backlog)) {
        rq_supervisor_ask(RQ_PACE_BRISK);
    } else if (!rq_class_wake_idle(cls)) {
        atomic_store(&cls->wants_worker, true);
        rq_supervisor_alert();
    }
}

static RQ_NOINLINE void push_and_notify(struct rq_class *cls, struct rq_runnable *runnable)
{
    struct rq_worker *self = rq_this_worker;
    if (self && self->cls == cls) {
        rq_runlist_append(&self->runlist, rq_chain_of(&runnable->item));
    } else {
        rq_inbox_add(&cls->inbox, &runnable->item);
        rq_store_relaxed(&cls->pusher_cpu, sched_getcpu());
    }
    rq_class_notify(cls, RQ_BACKLOG_WORK);
}

/* In a chain of short tasks this wake-up is wasted, so after one such it is left out for the rest
 * of the tick. If the pusher then runs long after all, the supervisor marks it stalled. */
static RQ_NOINLINE void notify_of_lone(struct rq_class *cls)
{
    rq_fence(); /* between the push and the reads */
    rq_class_notify(cls, RQ_BACKLOG_LONE);
}

void rq_sched_push(rq_qos qos, struct rq_runnable *runnable)
{
    struct rq_worker *self = rq_this_worker;
    if (!self || self->qos != qos || !rq_runlist_put_lone(&self->runlist, runnable))
        push_and_notify(rq_class_of(qos), runnable);
    else if (rq_unlikely(rq_load_relaxed(&self->cls->futile_tick) !=
                         rq_load_relaxed(&rq_runtime.tick)))
        notify_of_lone(self->cls);
}

void rq_sched_push_helper(rq_qos qos, struct rq_runnable *runnable)
{
    struct rq_class *cls = rq_class_of(qos);
    rq_inbox_add(&cls->helper_inbox, &runnable->item);
    rq_class_notify(cls, RQ_BACKLOG_HELPERS);
}

void rq_worker_abandon_list(struct rq_worker *worker)
{
    if (rq_runlist_count(&worker->runlist)) {
        atomic_store(&worker->stalled, true); /* pairs with rq_class_backlog() */
        rq_store_relaxed(&worker->cls->stranded, true);
    }
}

void rq_worker_hand_list_over(struct rq_worker *worker)
{
    rq_worker_abandon_list(worker);
    rq_class_notify(worker->cls, rq_class_backlog(worker->cls, true));
}

/* Return: the oldest of @list and @inbox. The rest of the inbox joins the list. */
static struct rq_runnable *take_oldest(struct rq_class *cls, struct rq_runlist *list,
                                       struct rq_inbox *inbox, enum rq_backlog kind)
{
    struct rq_runnable *oldest = rq_runlist_pop(list);
    if (!rq_inbox_has_items(inbox))
        return oldest;
    struct rq_chain arrivals = rq_inbox_take(inbox);
    if (!oldest)
        oldest = rq_runnable_of(rq_chain_pop(&arrivals));
    if (arrivals.count) {
        rq_runlist_append(list, arrivals);
        rq_class_notify(cls, kind); /* a searcher may have missed them on their way here */
    }
    return oldest;
}

static struct rq_runnable *take_helper(struct rq_worker *self)
{
    struct rq_class *cls = self->cls;
    if (rq_class_is_over(cls, &cls->helper_allowance))
        return NULL;
    struct rq_runnable *helper =
        take_oldest(cls, &cls->helpers, &cls->helper_inbox, RQ_BACKLOG_HELPERS);
    if (helper)
        rq_store_relaxed(&self->helper_turn, rq_load_relaxed(&self->turns) + 1);
    return helper;
}

/* Take over a stalled peer's whole list. It has waited longest, so it goes first. */
static void adopt_stranded(struct rq_worker *self)
{
    struct rq_class *cls = self->cls;
    int slots = rq_load_acquire(&cls->slots);
    for (int i = 1; i < slots; i++) {
        struct rq_worker *peer = cls->workers[(self->index + i) % slots];
        if (rq_load_relaxed(&peer->stalled) && rq_runlist_adopt(&self->runlist, &peer->runlist)) {
            rq_class_notify(cls, RQ_BACKLOG_WORK);
            return;
        }
    }
    rq_store_relaxed(&cls->stranded,
                     false); /* if that overwrites news, the supervisor repeats it */
}

/* Now and then each source gets to go first, so that none starves behind a busy one. */
static RQ_NOINLINE struct rq_runnable *next_in_fairness(struct rq_worker *self)
{
    struct rq_class *cls = self->cls;
    bool amid_round = rq_round_is_minder(self) && self->tick == rq_load_relaxed(&rq_runtime.tick);
    self->tick = rq_load_relaxed(&rq_runtime.tick);
    if (rq_alarms_fire(self) && rq_runlist_count(&self->runlist) > 1 && !rq_round_is_minder(self))
        rq_class_notify(cls, RQ_BACKLOG_WORK);

    if (!amid_round && rq_poller_is_unwatched(cls))
        rq_poller_poll(self);
    if (rq_load_relaxed(&cls->stranded))
        adopt_stranded(self);

    struct rq_runnable *runnable = ++self->rota % 4 ? NULL : take_helper(self);
    if (!runnable)
        return take_oldest(cls, &self->runlist, &cls->inbox, RQ_BACKLOG_WORK);
    if (rq_runlist_count(&self->runlist))
        rq_class_notify(cls, RQ_BACKLOG_WORK); /* its own list has to wait after all */
    return runnable;
}

struct rq_runnable *rq_worker_next(struct rq_worker *self)
{
    struct rq_class *cls = self->cls;
    if (rq_unlikely(rq_class_is_over(cls, &cls->allowance)))
        return NULL;
    struct rq_runnable *runnable = NULL;
    if (rq_worker_owes_fairness(self))
        runnable = next_in_fairness(self);
    if (!runnable)
        runnable = rq_runlist_pop(&self->runlist);
    if (!runnable) {
        rq_alarms_fire(self);
        runnable = take_oldest(cls, &self->runlist, &cls->inbox, RQ_BACKLOG_WORK);
        if (runnable && rq_runlist_count(&self->runlist) && !rq_round_is_minder(self))
            rq_class_notify(cls, RQ_BACKLOG_WORK);
    }
    return runnable ? runnable : take_helper(self);
}

struct rq_runnable *rq_worker_next_before(struct rq_worker *self, struct rq_runnable *last)
{
    struct rq_runnable *next = rq_worker_should_yield(self) ? rq_worker_next(self) : NULL;
    if (!next)
        return last;
    rq_sched_push(self->qos, last);
    return next;
}

bool rq_worker_should_yield(struct rq_worker *self)
{
    struct rq_class *cls = self->cls;
    bool yield = rq_worker_has_other_work(self) || rq_load_relaxed(&cls->stranded) ||
                 has_helpers(cls) || rq_poller_is_unwatched(cls) ||
                 rq_class_is_over(cls, &cls->helper_allowance) ||
                 rq_has_passed(rq_load_relaxed(&cls->next_deadline));
    self->tick =
        rq_load_relaxed(&rq_runtime.tick) - yield; /* a stale tick makes the next turn fair */
    return yield;
}
