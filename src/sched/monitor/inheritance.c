/* inheritance.c - follows the waits from every lender, and works out what each strand is owed.
 *
 * Only the supervisor does this, from nothing in each round. So a loan has no state that could be
 * left behind, and no waiter takes a lock of a lower class to make one. A lock names its holder.
 * Any other object is marked with its best waiter's class, and each running task is then asked
 * whether it stands behind a mark. */
#include "sched/monitor/inheritance.h"

#include "sched/core/fiber_pool.h"
#include "sched/core/hooks.h"
#include "sched/core/pool.h"
#include "sched/core/raise.h"
#include "sched/core/wake.h"
#include "sched/monitor/inversion.h"
#include "sched/task/awaited.h"
#include "sched/task/context.h"

#include <string.h>

enum {
    MARK_BITS = 12,
    MOST_MARKS = 1 << (MARK_BITS - 1),
    MOST_PASSES = 16, /* a chain of waits for tasks is followed this far */
    ROUNDS_BETWEEN_FIBER_SEARCHES = 4
};

struct mark {
    const void *object;
    struct rq_strand *lender; /* or NULL */
    unsigned round;           /* the rest are void unless this is the current one */
    rq_qos qos;
};

static struct {
    struct mark marks[1 << MARK_BITS];
    unsigned round, mark_count;
    rq_qos best_mark;
    bool has_new_marks, is_active;
    struct rq_strand *asked_lender; /* that of the best mark that the running task has found */
    rq_qos asked_qos;
    uint64_t not_before;
} state;

static struct mark *mark_of(const void *object)
{
    size_t index = (uintptr_t)object * UINT64_C(0x9e3779b97f4a7c15) >> (64 - MARK_BITS);
    while (state.marks[index].round == state.round && state.marks[index].object != object)
        index = (index + 1) % RQ_COUNT(state.marks);
    return &state.marks[index];
}

rq_qos rq_class_waiting_for(const void *object)
{
    const struct mark *mark = mark_of(object);
    if (!object || mark->round != state.round)
        return RQ_QOS_UNSET;
    if (mark->qos > state.asked_qos) {
        state.asked_qos = mark->qos;
        state.asked_lender = mark->lender;
    }
    return mark->qos;
}

static void mark(const void *object, rq_qos qos, struct rq_strand *lender)
{
    struct mark *place = mark_of(object);
    bool is_new = place->round != state.round;
    if (!object || (is_new ? state.mark_count == MOST_MARKS : place->qos >= qos))
        return;
    *place = (struct mark){object, lender, state.round, qos};
    state.mark_count += is_new;
    state.best_mark = rq_max(state.best_mark, qos);
    state.has_new_marks = true;
}

/* A lock that is just changing hands names nobody. If that lasts from one round to the next, its
 * taker has been preempted or is yet to wake, on any worker of the classes that use the lock. */
static void lend_to_unnamed_holder(struct rq_strand *waiter, const struct rq_awaited *awaited,
                                   rq_qos qos)
{
    if (state.round - waiter->loan.unnamed_to > 1)
        waiter->loan.unnamed_from = state.round;
    waiter->loan.unnamed_to = state.round;
    bool lasts = waiter->loan.unnamed_from != state.round;
    for (rq_qos lower = awaited->lowest_qos; lasts && lower && lower < qos; lower++)
        rq_each_worker_in_use (worker, lower)
            if (!(atomic_load(&rq_worker_home(worker)->park) & RQ_PARK_OPEN))
                rq_raise_request(worker, qos);
}

/* Pass @qos on through the wait of @waiter. Return: the strand that it goes to, or NULL. */
static struct rq_strand *follow_wait(struct rq_strand *waiter, rq_qos qos, struct rq_strand *lender)
{
    const struct rq_awaited *awaited = rq_awaited_pin(waiter);
    if (!awaited)
        return NULL;
    struct rq_strand *holder = NULL;
    if (awaited->holder && rq_load_relaxed(&awaited->holder->id)) {
        holder = rq_holder_strand(awaited->holder);
    } else if (awaited->holder) {
        if (!awaited->has_readers || !awaited->has_readers(awaited->object))
            lend_to_unnamed_holder(waiter, awaited, qos);
    } else if (!awaited->keeps_qos) {
        mark(awaited->object, qos, lender);
        if (awaited->queue_ahead)
            mark(awaited->queue_ahead(awaited->object), qos, lender);
    }
    /* Its place among a lock's waiters, and a queued task's boost, are its own to change. */
    bool renews = awaited->renews && awaited->qos < qos && rq_park_claim(waiter, 0, EINTR);
    rq_awaited_unpin(waiter);
    if (renews)
        rq_wake_strand(waiter);
    return holder;
}

/* Each step raises what a strand is owed, so a cycle of waits ends the loop too. */
static void lend(struct rq_strand *strand, rq_qos qos, struct rq_strand *lender)
{
    for (; strand && qos > strand->loan.owed; strand = follow_wait(strand, qos, lender)) {
        rq_loan_track(strand);
        strand->loan.owed = (uint8_t)qos;
        strand->loan.lender = lender;
        if (qos > rq_effective_class(strand))
            atomic_store(&strand->loan.lent, (uint8_t)qos); /* the wake-up publishes it */
    }
}

static bool ask_task(struct rq_strand *strand, void *unused)
{
    (void)unused;
    struct rq_watch *watch = strand->watch;
    uint64_t progress = atomic_load(&watch->progress);
    if (progress % 2 == 0 || rq_own_class(strand) >= state.best_mark ||
        !rq_watch_pin(watch, progress))
        return false;
    struct rq_context *context = rq_load_acquire(&watch->context);
    state.asked_qos = RQ_QOS_UNSET;
    state.asked_lender = NULL;
    rq_qos qos = context->ops && context->ops->owed ? context->ops->owed(context) : RQ_QOS_UNSET;
    rq_watch_unpin(watch);
    if (qos > rq_own_class(strand))
        lend(strand, qos, state.asked_lender);
    return false;
}

static struct rq_strand *strand_of(struct rq_link *link)
{
    return rq_container_of(link, struct rq_strand, loan.link);
}

/* Suspended fibers can be many, so those that have no loan yet are not asked in every round. */
static void ask_tasks(bool asks_all)
{
    rq_list_each (link, rq_loan_strands())
        ask_task(strand_of(link), NULL);
    rq_each_class (qos) {
        rq_each_worker_in_use (worker, qos)
            ask_task(rq_load_acquire(&worker->strand), NULL);
        if (asks_all && qos < state.best_mark)
            rq_fiber_pool_each(qos, ask_task, NULL);
    }
}

/* A fiber that is on no worker needs one of the class that it was last in: to take it from a run
 * queue, or to see that its timer or descriptor is ready. After that it moves up by itself. */
static void raise_for(struct rq_strand *strand, rq_qos qos, uint64_t now)
{
    struct rq_worker *last = rq_load_acquire(&strand->worker);
    if (!strand->stack_order || rq_load_relaxed(&last->strand) == strand) {
        rq_raise_request(last, qos);
        return;
    }
    if (rq_load_relaxed(&strand->loan.awaited) && atomic_load(&strand->park) & RQ_PARK_OPEN)
        return; /* whoever ends that wait will push it to the class that it was lent */
    bool is_due = !(atomic_load(&strand->park) & RQ_PARK_OPEN) || rq_fiber_is_due(strand, now);
    rq_each_worker_in_use (worker, rq_load_relaxed(&strand->loan.goes_to))
        if (is_due || atomic_load(&worker->activity) == RQ_IDLE)
            rq_raise_request(worker, qos);
}

/* A holder that has let go, or a task that has returned, may be yet to wake its waiter. So its loan
 * lasts for one more tick, unless it has given it up or begun another task. */
static bool keeps_loan(struct rq_strand *strand, uint64_t now)
{
    uint64_t progress = rq_load_relaxed(&strand->watch->progress);
    return progress - strand->loan.progress <= 1 && now - strand->loan.owed_at < RQ_FINE_TICK_NS;
}

/* Return: whether the strand still lends or borrows. A waiter whose offer has come in during this
 * round is yet to lend, and makes no other offer. */
static bool settle(struct rq_strand *strand, uint64_t now)
{
    struct rq_loan *loan = &strand->loan;
    rq_qos qos = loan->owed > rq_own_class(strand) ? loan->owed : RQ_QOS_UNSET;
    bool lends = atomic_load(&loan->awaited);
    loan->owed = 0;
    if (qos) {
        if (!loan->since)
            loan->since = now;
        loan->owed_at = now;
        loan->progress = rq_load_relaxed(&strand->watch->progress);
        rq_inversion_check(strand, qos, now);
    } else {
        loan->since = 0;
        qos = keeps_loan(strand, now) ? rq_load_relaxed(&loan->lent) : RQ_QOS_UNSET;
    }
    if (!qos || qos < rq_load_relaxed(&loan->lent))
        rq_store_relaxed(&loan->lent, (uint8_t)qos);
    if (qos)
        raise_for(strand, qos, now);
    return qos || lends;
}

/* A worker that sleeps for one of ringq's own locks has named its holder. Return: whether any has.
 */
static bool follow_internal_locks(void)
{
    bool any = false;
    rq_each_class (qos) {
        rq_each_worker_in_use (waiter, qos) {
            rq_qos owed = rq_max(qos, (rq_qos)waiter->raise.owed);
            struct rq_worker *holder = waiter;
            for (int i = 0; i < MOST_PASSES && (holder = rq_worker_blocking(holder)); i++) {
                rq_raise_request(holder, owed);
                any = true;
            }
        }
    }
    return any;
}

static void begin_round(void)
{
    if (!++state.round) { /* old marks would come back to life */
        memset(state.marks, 0, sizeof state.marks);
        state.round = 1;
    }
    state.mark_count = 0;
    state.best_mark = RQ_QOS_UNSET;
    state.has_new_marks = false;
}

/* Return: whether anything lends or borrows. */
static bool make_loans(uint64_t now, bool is_idle)
{
    begin_round();
    for (struct rq_item *item = rq_standing_loans(); item; item = item->next) {
        struct rq_standing_loan *loan = rq_container_of(item, struct rq_standing_loan, item);
        mark(loan->object, rq_load_relaxed(&loan->qos), NULL);
        mark(loan->queue, rq_load_relaxed(&loan->qos), NULL);
    }
    rq_list_each (link, rq_loan_strands())
        if (atomic_load(&strand_of(link)->loan.awaited))
            lend(strand_of(link), rq_own_class(strand_of(link)), strand_of(link));
    bool asks_all = is_idle || state.round % ROUNDS_BETWEEN_FIBER_SEARCHES == 0;
    for (int pass = 0; state.has_new_marks && pass < MOST_PASSES; pass++) {
        state.has_new_marks = false;
        ask_tasks(asks_all);
    }
    if (state.mark_count)
        rq_hooks.raise_ready_spawns(state.best_mark);

    bool any = state.mark_count;
    rq_list_each (link, rq_loan_tracked()) {
        if (settle(strand_of(link), now))
            any = true;
        else
            rq_loan_untrack(strand_of(link));
    }
    any |= follow_internal_locks();
    return rq_raise_apply(now) || any;
}

uint64_t rq_inheritance_tend(uint64_t now, bool is_idle)
{
    state.is_active |= rq_loans_have_news();
    if (!state.is_active)
        return RQ_FOREVER;
    if (now < state.not_before)
        return state.not_before;
    state.is_active = make_loans(now, is_idle);
    /* With very many waiters or fibers, this takes no more than a tenth of the supervisor's time.
     */
    uint64_t end = rq_now(), took = end - now;
    state.not_before = took > RQ_FINE_TICK_NS / 4 ? end + rq_min(9 * took, RQ_MS(20)) : 0;
    return state.is_active && !is_idle ? end + RQ_FINE_TICK_NS : RQ_FOREVER;
}

void rq_inheritance_stop(void)
{
    make_loans(RQ_FOREVER, true);
    state.is_active = false;
}
