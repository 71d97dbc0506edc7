/* turn.c - a worker takes from its own queue first, then from the alarms, the inbox and the
 * helpers. Now and then each of those goes first, so that none starves behind a busy one. */
#include "sched/core/turn.h"

#include "sched/core/deadline.h"
#include "sched/core/dispatch.h"
#include "sched/core/poller.h"

static bool is_poll_due(struct class *cls)
{
    return rq_load_relaxed(&cls->poller.is_in_use) && rq_poller_is_unwatched(cls->qos);
}

void rq_turn_begin(struct rq_worker *worker)
{
    struct worker *self = worker_of(worker);
    struct class *cls = self->cls;
    rq_add_relaxed(&worker->turns, 1);
    if (rq_unlikely(rq_load_relaxed(&self->stalled)))
        rq_store_relaxed(&self->stalled, false);
    if (rq_unlikely(rq_load_relaxed(&cls->alarms.next) != RQ_FOREVER))
        rq_deadline_cover(cls->qos);
    if (rq_unlikely(rq_load_relaxed(&cls->long_turns_until)) &&
        rq_load_relaxed(&cls->awake) < rq_load_relaxed(&cls->max_active) &&
        (is_poll_due(cls) || !rq_deadline_has_owner(cls->qos)))
        rq_class_notify(cls, WORK_WAITS); /* that worker finds none, and becomes their owner */
}

/* Move the runnables of due alarms to the worker's queue. Return: whether there were any. */
static bool fire_alarms(struct worker *self)
{
    uint64_t next = rq_load_relaxed(&self->cls->alarms.next), now;
    if (next == RQ_FOREVER || rq_is_far_off(next) || (now = rq_now()) < next)
        return false;
    struct rq_chain due = rq_alarms_fire(&self->cls->alarms, now, RQ_ALARMS_AT_ONCE);
    if (due.count)
        rq_run_queue_add(&self->queue, due, false);
    return due.count;
}

/* Return: the oldest of @queue and @inbox. The rest of the inbox joins the queue. */
static struct rq_runnable *take_oldest(struct class *cls, struct rq_run_queue *queue,
                                       struct rq_inbox *inbox, enum backlog kind)
{
    struct rq_runnable *oldest = rq_run_queue_pop(queue);
    if (!rq_inbox_has_items(inbox))
        return oldest;
    struct rq_chain arrivals = rq_inbox_take(inbox);
    if (!oldest)
        oldest = rq_runnable_of(rq_chain_pop(&arrivals));
    if (arrivals.count) {
        rq_run_queue_add(queue, arrivals, false);
        rq_class_notify(cls, kind); /* a searcher may have missed them on their way here */
    }
    return oldest;
}

static struct rq_runnable *take_any_helper(struct worker *self)
{
    struct class *cls = self->cls;
    struct rq_runnable *helper = take_oldest(cls, &cls->helpers, &cls->helper_inbox, HELPERS_WAIT);
    if (helper)
        rq_store_relaxed(&self->published.helper_turn, rq_load_relaxed(&self->published.turns) + 1);
    return helper;
}

static struct rq_runnable *take_helper(struct worker *self)
{
    return is_over(self->cls, &self->cls->max_helping) ? NULL : take_any_helper(self);
}

/* Take over a stalled peer's whole queue. It has waited longest, so it goes first. */
static void adopt_stranded(struct worker *self)
{
    struct class *cls = self->cls;
    for (int i = 1, slots = slots_of(cls); i < slots; i++) {
        struct worker *peer = cls->workers[(self->published.index + i) % slots];
        if (!rq_load_relaxed(&peer->stalled))
            continue;
        struct rq_chain all = rq_run_queue_steal(&peer->queue, SIZE_MAX);
        if (all.count) {
            rq_run_queue_add(&self->queue, all, true);
            rq_class_notify(cls, WORK_WAITS);
            return;
        }
    }
    /* If this overwrites a newer request, the supervisor repeats that. */
    rq_store_relaxed(&cls->stranded, false);
}

static RQ_NOINLINE struct rq_runnable *next_in_fairness(struct worker *self)
{
    struct class *cls = self->cls;
    self->published.tick = rq_load_relaxed(&rq_ticker.tick);
    if (fire_alarms(self) && rq_run_queue_count(&self->queue) > 1)
        rq_class_notify(cls, WORK_WAITS);
    if (is_poll_due(cls))
        rq_poller_poll(cls->qos);
    if (rq_load_relaxed(&cls->stranded))
        adopt_stranded(self);
    struct rq_runnable *helper = ++self->fair_turns % 4 ? NULL : take_helper(self);
    if (!helper)
        return take_oldest(cls, &self->queue, &cls->inbox, WORK_WAITS);
    if (rq_run_queue_count(&self->queue))
        rq_class_notify(cls, WORK_WAITS); /* its own queue has to wait after all */
    return helper;
}

static RQ_NOINLINE struct rq_runnable *next_from_class(struct worker *self)
{
    fire_alarms(self);
    struct rq_runnable *next = take_oldest(self->cls, &self->queue, &self->cls->inbox, WORK_WAITS);
    if (next && rq_run_queue_count(&self->queue))
        rq_class_notify(self->cls, WORK_WAITS);
    return next ? next : take_helper(self);
}

static inline bool owes_fairness(const struct rq_worker *worker)
{
    return rq_has_ticked(worker) ||
           rq_load_relaxed(&worker->turns) % RQ_TURNS_BETWEEN_FAIR_ONES == 0;
}

struct rq_runnable *rq_worker_next(struct rq_worker *worker)
{
    struct worker *self = worker_of(worker);
    if (rq_unlikely(is_over(self->cls, &self->cls->max_active)))
        return NULL;
    struct rq_runnable *next =
        owes_fairness(worker) ? next_in_fairness(self) : rq_run_queue_pop(&self->queue);
    return rq_likely(next) ? next : next_from_class(self);
}

/* A worker too many takes no helper, so that it can sleep. One with a yielding fiber stays awake
 * anyway, and if every worker had one, the helper would wait for good. */
static RQ_NOINLINE struct rq_runnable *next_before(struct worker *self, struct rq_runnable *fiber)
{
    struct rq_runnable *next = NULL;
    if (rq_worker_should_yield(&self->published)) {
        next = is_over(self->cls, &self->cls->max_helping) ? take_any_helper(self) : NULL;
        next = next ? next : rq_worker_next(&self->published);
    }
    /* A worker over the limit is given nothing next, and must leave the fiber to the others. */
    if (!next && !is_over(self->cls, &self->cls->max_active))
        return fiber;
    rq_sched_push(self->published.qos, fiber);
    return next;
}

struct rq_runnable *rq_worker_next_after_yield(struct rq_worker *worker, struct rq_runnable *fiber)
{
    struct worker *self = worker_of(worker);
    bool looks_further = owes_fairness(worker) || rq_inbox_has_items(&self->cls->inbox);
    struct rq_runnable *next = looks_further ? NULL : rq_run_queue_rotate(&self->queue, fiber);
    return next ? next : next_before(self, fiber);
}

bool rq_worker_has_other_work(struct rq_worker *worker)
{
    struct worker *self = worker_of(worker);
    return rq_run_queue_count(&self->queue) || rq_inbox_has_items(&self->cls->inbox);
}

bool rq_worker_should_yield(struct rq_worker *worker)
{
    struct class *cls = worker_of(worker)->cls;
    /* A helper that there is room for gets a worker of its own. If the busy ones came for it too,
     * all but one would be left idle, and a pool of tasks that block could never grow. */
    bool helps = has_helpers(cls) && !rq_class_has_room(cls, HELPERS_WAIT);
    bool yield = rq_worker_has_other_work(worker) || rq_load_relaxed(&cls->stranded) || helps ||
                 is_poll_due(cls) || is_over(cls, &cls->max_helping) ||
                 rq_has_passed(rq_load_relaxed(&cls->alarms.next)) || must_retire(worker);
    worker->tick =
        rq_load_relaxed(&rq_ticker.tick) - yield; /* a stale tick makes the next turn fair */
    return yield;
}
