/* dispatch.c - where runnables go, and who is woken for them.
 *
 * A worker pushes to its own run queue. Every other thread pushes to the class's inbox, lock-free.
 * Invariant: after a push, a searching worker will see it, or an idle one is woken, or as many are
 * awake as are allowed and each of those searches before it sleeps. The pusher writes the work,
 * then reads .searching and .awake; idle.c does the reverse. */
#include "sched/core/dispatch.h"

#include "sched/core/ticker.h"

#include <sched.h>

enum backlog rq_class_backlog(struct class *cls, bool count_lone)
{
    if (rq_inbox_has_items(&cls->inbox) || rq_has_passed(atomic_load(&cls->alarms.next)))
        return WORK_WAITS;
    bool lone = false;
    for (int i = 0, slots = slots_of(cls); i < slots; i++) {
        size_t count = rq_run_queue_fenced_count(&cls->workers[i]->queue);
        if (count > 1 || (count && atomic_load(&cls->workers[i]->stalled)))
            return WORK_WAITS;
        lone |= count && count_lone;
    }
    return lone ? ONE_WAITS : has_helpers(cls) ? HELPERS_WAIT : NO_BACKLOG;
}

bool rq_class_has_room(struct class *cls, enum backlog backlog)
{
    atomic_int *limit = backlog == HELPERS_WAIT ? &cls->max_helping : &cls->max_active;
    return backlog != NO_BACKLOG && atomic_load(&cls->awake) < atomic_load(limit);
}

static bool has_no_duty(struct worker *idle)
{
    return idle && idle != rq_load_relaxed(&idle->cls->timer_owner) &&
           idle != rq_load_relaxed(&idle->cls->poller.owner);
}

/* Every waker picks the same worker, so that wake-ups merge. It is the lowest that owns neither the
 * timer nor the poll set, so that spare workers get to retire. */
bool rq_class_wake_idle(struct class *cls)
{
    struct worker *choice = NULL;
    for (int word = 0, slots = slots_of(cls); word * 64 < slots && !has_no_duty(choice); word++) {
        uint64_t bits = atomic_load(&cls->idle[word]); /* pairs with fall_asleep() */
        for (; bits && !has_no_duty(choice); bits &= bits - 1)
            choice = cls->workers[word * 64 + __builtin_ctzll(bits)];
    }
    if (!choice)
        return false;
    rq_sleeper_wake(&choice->sleeper);
    rq_supervisor_rouse(); /* so that the worker need not, on its way to the task */
    return true;
}

void rq_class_notify(struct class *cls, enum backlog backlog)
{
    rq_assert(!rq_locks_held);
    if (backlog == NO_BACKLOG || atomic_load(&cls->searching))
        return;
    if (!rq_class_has_room(cls, backlog)) {
        rq_supervisor_ask(RQ_PACE_BRISK);
    } else if (!rq_class_wake_idle(cls)) {
        atomic_store(&cls->wants_worker, true);
        rq_supervisor_alert();
    }
}

static RQ_ALWAYS_INLINE void push_chain(struct class *cls, struct worker *self,
                                        struct rq_chain runnables)
{
    if (self && self->cls == cls) {
        rq_run_queue_add(&self->queue, runnables, false);
    } else {
        for (struct rq_item *item; (item = rq_chain_pop(&runnables));)
            rq_inbox_add(&cls->inbox, item);
        rq_store_relaxed(&cls->pusher_cpu, sched_getcpu());
    }
    rq_class_notify(cls, WORK_WAITS);
}

void rq_sched_push_all(rq_qos qos, struct rq_chain runnables)
{
    push_chain(class_of(qos), this_worker(), runnables);
}

static RQ_NOINLINE void push_and_notify(struct class *cls, struct worker *self,
                                        struct rq_runnable *runnable)
{
    push_chain(cls, self, rq_chain_of(&runnable->item));
}

static RQ_NOINLINE void notify_of_lone(struct class *cls)
{
    rq_fence(); /* between the push and the reads */
    rq_class_notify(cls, ONE_WAITS);
}

/* In a chain of short tasks the pusher runs a lone runnable itself, and a second worker would be
 * woken in vain. So after one such wake-up, none is made for the rest of the tick. If the pusher
 * then runs long after all, the supervisor marks it stalled. */
void rq_sched_push(rq_qos qos, struct rq_runnable *runnable)
{
    struct worker *self = this_worker();
    if (!self || self->published.qos != qos || !rq_run_queue_put_lone(&self->queue, runnable))
        push_and_notify(class_of(qos), self, runnable);
    else if (rq_unlikely(rq_load_relaxed(&self->cls->futile_tick) !=
                         rq_load_relaxed(&rq_ticker.tick)))
        notify_of_lone(self->cls);
}

void rq_sched_push_helper(rq_qos qos, struct rq_runnable *runnable)
{
    struct class *cls = class_of(qos);
    rq_inbox_add(&cls->helper_inbox, &runnable->item);
    if (rq_worker_class() == qos && !rq_load_relaxed(&cls->long_turns_until))
        rq_supervisor_ask(RQ_PACE_BRISK); /* in case this turn is long after all */
    else
        rq_class_notify(cls, HELPERS_WAIT);
}

void rq_worker_abandon_queue(struct worker *worker)
{
    if (rq_run_queue_count(&worker->queue)) {
        atomic_store(&worker->stalled, true); /* pairs with rq_class_backlog() */
        rq_store_relaxed(&worker->cls->stranded, true);
    }
}
