/* loan.c - the supervisor's lists of lenders and borrowers, and the inboxes that lead to them. */
#include "sched/core/loan.h"

#include "sched/core/lifecycle.h"
#include "sched/core/ticker.h"

#include <ringq/memory.h>
#include <string.h>

static struct {
    struct rq_inbox offers, new_standing;
    atomic_bool has_lock_waiter;
    struct rq_list strands; /* the supervisor's, as is the next */
    struct rq_chain standing;
} loans;

void rq_loan_offer(struct rq_strand *strand, bool is_known)
{
    if (!atomic_exchange(&strand->loan.is_offered, true)) /* pairs with rq_loan_strands() */
        rq_inbox_add(&loans.offers, &strand->loan.offer);
    if (is_known)
        rq_supervisor_alert();
    else
        rq_supervisor_ask(RQ_PACE_BRISK);
}

struct rq_standing_loan *rq_standing_loan_begin(const void *object, const void *queue, rq_qos qos)
{
    struct rq_standing_loan *loan = rq_alloc(sizeof *loan);
    if (loan) {
        *loan = (struct rq_standing_loan){.object = object, .queue = queue, .qos = (uint8_t)qos};
        rq_inbox_add(&loans.new_standing, &loan->item);
    }
    return loan;
}

/* A fiber may outlast its task's queue before it is back. So it counts as a loose task while it is
 * away, or a stop of the runtime would free it on its way. */
void rq_loan_note_place(struct rq_strand *fiber)
{
    bool is_away = fiber->qos != rq_own_class(fiber);
    if (is_away && !fiber->loan.is_away)
        rq_runtime_loose_begin(rq_worker_of(fiber));
    if (!is_away && fiber->loan.is_away)
        rq_runtime_loose_end(rq_worker_of(fiber));
    fiber->loan.is_away = is_away;
}

unsigned rq_worker_tag(const struct rq_worker *worker)
{
    return (unsigned)worker->qos * RQ_THREADS_MAX + (unsigned)worker->index;
}

void rq_loan_for_lock(unsigned holder)
{
    struct rq_strand *strand = rq_current_strand();
    struct rq_worker *self = rq_worker_of(strand);
    if (!self)
        return;
    unsigned before = atomic_exchange(&self->blocked_by, holder); /* pairs with the next function */
    rq_qos lower = rq_class_of_tag(holder);
    if (holder != before && lower && lower < rq_max(self->qos, rq_effective_class(strand))) {
        atomic_store(&loans.has_lock_waiter, true);
        rq_supervisor_alert();
    }
}

struct rq_worker *rq_worker_blocking(const struct rq_worker *worker)
{
    unsigned tag = atomic_load(&worker->blocked_by);
    return rq_class_of_tag(tag) ? rq_worker_at(rq_class_of_tag(tag), (int)(tag % RQ_THREADS_MAX))
                                : NULL;
}

bool rq_loans_have_news(void)
{
    return (atomic_load(&loans.has_lock_waiter) &&
            atomic_exchange(&loans.has_lock_waiter, false)) ||
           rq_inbox_has_items(&loans.offers) || rq_inbox_has_items(&loans.new_standing) ||
           loans.strands.first;
}

struct rq_list *rq_loan_tracked(void)
{
    return &loans.strands;
}

void rq_loan_track(struct rq_strand *strand)
{
    if (!strand->loan.is_tracked)
        rq_list_append(&loans.strands, &strand->loan.link);
    strand->loan.is_tracked = true;
}

struct rq_list *rq_loan_strands(void)
{
    if (!rq_inbox_has_items(&loans.offers))
        return &loans.strands;
    struct rq_chain offers = rq_inbox_take(&loans.offers);
    for (struct rq_item *item; (item = rq_chain_pop(&offers));) {
        struct rq_strand *strand = rq_container_of(item, struct rq_strand, loan.offer);
        rq_loan_track(strand);
        /* Write this, then read its wait; pairs with rq_loan_offer(), after the reverse. */
        atomic_store(&strand->loan.is_offered, false);
    }
    return &loans.strands;
}

void rq_loan_untrack(struct rq_strand *strand)
{
    if (strand->loan.is_tracked)
        rq_list_remove(&loans.strands, &strand->loan.link);
    strand->loan.is_tracked = false;
}

struct rq_item *rq_standing_loans(void)
{
    struct rq_chain all = loans.standing;
    if (rq_inbox_has_items(&loans.new_standing))
        rq_chain_append(&all, rq_inbox_take(&loans.new_standing));
    loans.standing = (struct rq_chain){0};
    for (struct rq_item *item; (item = rq_chain_pop(&all));) {
        struct rq_standing_loan *loan = rq_container_of(item, struct rq_standing_loan, item);
        if (rq_load_acquire(&loan->qos))
            rq_chain_append(&loans.standing, rq_chain_of(item));
        else
            rq_free(loan);
    }
    return loans.standing.first;
}

void rq_loans_forget(void)
{
    memset(&loans, 0, sizeof loans);
}
