/* courier.c - submits transfers on whichever worker gets to them.
 *
 * A fiber leaves its transfer in its worker's outbox, and a runnable at the back of that worker's
 * list takes all that have gathered. Like any runnable it can be stolen. The worker that submits
 * runs no user code until every one is done; if some must wait for a disk, another takes its
 * place meanwhile. */
#include "sched/courier.h"

#include "sched/dispatch.h"
#include "sched/fiber.h"
#include "sched/park.h"
#include "sched/round.h"

#define CANCEL_AGAIN_NS RQ_MS(4)

enum {
    SHORTCUTS_IN_A_ROW = 64
};

/* It lives on the fiber's stack. */
struct errand {
    struct rq_item item;
    struct rq_transfer *transfer;
    struct rq_fiber *fiber;
    uint64_t cancel_at;
};

static struct errand *errand_of(struct rq_item *item)
{
    return rq_container_of(item, struct errand, item);
}

static bool has_uring(struct rq_worker *self)
{
    return rq_sleeper_has_ring(&self->sleeper);
}

/* Resume the fibers whose transfers are done, and keep the rest. @lost is the result of those
 * that the ring can no longer complete. */
static void resume_finished(struct rq_worker *self, struct rq_chain *errands, int lost)
{
    struct rq_chain pending = {0}, ready = {0};
    for (struct rq_item *item; (item = rq_chain_pop(errands));) {
        struct errand *errand = errand_of(item);
        struct rq_fiber *fiber = errand->fiber;
        if (!errand->transfer->done && has_uring(self)) {
            rq_chain_append(&pending, rq_chain_of(item));
            continue;
        }
        if (!errand->transfer->done)
            errand->transfer->result = lost;
        if (rq_fiber_pick(fiber))
            rq_chain_append(&ready, rq_chain_of(&fiber->resume.item));
    }
    *errands = pending;
    if (ready.count)
        rq_runlist_append(&self->runlist, ready);
}

/* A cancel misses a request that is on its way from one of the kernel's queues to another, so it is
 * repeated. Return: when to call this again. */
static uint64_t cancel_overdue(struct rq_worker *self, const struct rq_chain *errands)
{
    uint64_t now = rq_now(), next = RQ_FOREVER;
    unsigned cancels = 0;
    for (struct rq_item *item = errands->first; item && has_uring(self); item = item->next) {
        struct errand *errand = errand_of(item);
        if (errand->cancel_at <= now && !errand->transfer->done) {
            errand->cancel_at = now + CANCEL_AGAIN_NS;
            rq_ring_cancel(&self->sleeper.ring, errand->transfer);
            if (++cancels % RQ_RING_BATCH == 0)
                rq_ring_submit(&self->sleeper.ring);
        }
        next = rq_min(next, errand->cancel_at);
    }
    if (cancels && has_uring(self))
        rq_ring_submit(&self->sleeper.ring);
    return next;
}

static void await_stragglers(struct rq_worker *self, struct rq_chain *errands)
{
    bool aside = false;
    for (;;) {
        uint64_t next = cancel_overdue(self, errands);
        resume_finished(self, errands, -EIO);
        if (!errands->count)
            break;
        if (aside)
            rq_worker_hand_list_over(self);
        else
            rq_worker_step_aside(self);
        aside = true;
        rq_ring_sleep(&self->sleeper.ring, next, -1);
    }
    if (aside)
        rq_worker_step_back(self);
}

static void submit(struct rq_worker *self, struct rq_chain errands)
{
    struct rq_chain stragglers = {0};
    while (errands.count) {
        struct rq_chain batch = {0};
        while (errands.count && batch.count < RQ_RING_BATCH) {
            struct rq_item *item = rq_chain_pop(&errands);
            if (has_uring(self))
                rq_ring_start(&self->sleeper.ring, errand_of(item)->transfer);
            rq_chain_append(&batch, rq_chain_of(item));
        }
        if (has_uring(self))
            rq_ring_submit(&self->sleeper.ring);
        resume_finished(self, &batch, -ENOSYS);
        rq_chain_append(&stragglers, batch);
    }
    if (stragglers.count)
        await_stragglers(self, &stragglers);
}

static struct rq_runnable *deliver(struct rq_runnable *runnable, struct rq_worker *self)
{
    struct rq_outbox *outbox = rq_container_of(runnable, struct rq_outbox, delivery);
    atomic_store(&outbox->is_scheduled, false); /* then take; pairs with post() */
    submit(self, rq_inbox_take(&outbox->errands));
    if (rq_runlist_count(&self->runlist) > 1 && !rq_round_is_minder(self))
        rq_class_notify(self->cls, RQ_BACKLOG_WORK);
    return NULL;
}

static void post(struct rq_worker *worker, struct errand *errand)
{
    struct rq_runnable *delivery = &worker->outbox.delivery;
    rq_inbox_add(&worker->outbox.errands, &errand->item);
    if (atomic_load(&worker->outbox.is_scheduled) ||
        atomic_exchange(&worker->outbox.is_scheduled, true))
        return;
    delivery->run = deliver;
    /* Alone, it is what this worker does next, so nobody need be told. */
    if (rq_runlist_put_lone(&worker->runlist, delivery))
        return;
    if (rq_round_is_minder(worker))
        rq_runlist_append(&worker->runlist, rq_chain_of(&delivery->item));
    else
        rq_sched_push(worker->qos, delivery);
}

/* Now and then a transfer suspends its task even so, or one whose data is always there would keep
 * the worker for good. */
static bool may_take_shortcut(struct rq_worker *worker)
{
    return ++worker->outbox.shortcuts % SHORTCUTS_IN_A_ROW;
}

int rq_courier_carry(struct rq_fiber *fiber, struct rq_transfer *transfer, uint64_t deadline)
{
    struct rq_worker *worker = rq_load_relaxed(&fiber->worker);
    if (!has_uring(worker)) {
        if (!may_take_shortcut(worker))
            rq_fiber_yield(fiber);
        return -ENOSYS;
    }
    /* A batch of one costs more than a plain system call. */
    if ((transfer->kind == RQ_RECV || transfer->kind == RQ_SEND) &&
        !rq_worker_has_other_work(worker) && may_take_shortcut(worker))
        return -ENOSYS;

    struct errand errand = {.transfer = transfer, .fiber = fiber, .cancel_at = deadline};
    transfer->done = false;
    rq_fiber_begin_wait(fiber);
    /* One task accepts for many, and would get only one connection in each round of theirs. */
    if (transfer->kind == RQ_ACCEPT && may_take_shortcut(worker)) {
        submit(worker, rq_chain_of(&errand.item));
    } else {
        post(worker, &errand);
        rq_label_wait("a read or write");
        rq_fiber_suspend(fiber, RQ_FOREVER, false);
    }
    return transfer->result;
}
