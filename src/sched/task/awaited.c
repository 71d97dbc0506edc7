/* awaited.c - publishes a wait in one word, in which the supervisor's pin is the lowest bit. */
#include "sched/task/awaited.h"

#include "sched/core/fiber_pool.h"
#include "sched/core/pool.h"
#include "sched/task/watch.h"

enum {
    PINNED = 1
};

void rq_awaited_publish(struct rq_strand *strand, const struct rq_awaited *awaited,
                        uint64_t deadline)
{
    strand->loan.deadline = deadline;
    /* Then read .suspect_at; pairs with rq_awaited_pin() and rq_deadlock_consider(). */
    atomic_store(&strand->loan.awaited, (uintptr_t)awaited);
    if (strand->watch && rq_unlikely(!atomic_load(&strand->watch->suspect_at)))
        rq_watch_note_blame(strand->watch);
    if (awaited->keeps_qos || !awaited->lowest_qos || awaited->lowest_qos >= awaited->qos)
        return;
    bool is_known = !awaited->is_boosted;
    if (awaited->holder) {
        uint64_t place = rq_load_relaxed(&awaited->holder->place), qos = place & RQ_PLACE_CLASS;
        is_known = qos && qos < awaited->qos && !(place & RQ_PLACE_MOVED_UP);
    }
    rq_loan_offer(strand, is_known);
}

/* The exchange pairs with rq_awaited_unpin(). */
void rq_awaited_withdraw(struct rq_strand *strand)
{
    uintptr_t word = rq_load_relaxed(&strand->loan.awaited) & ~(uintptr_t)PINNED;
    for (unsigned round = 0;
         !atomic_compare_exchange_strong(&strand->loan.awaited, &(uintptr_t){word}, 0);)
        rq_back_off(&round);
    if (strand->watch && rq_unlikely(atomic_load(&strand->watch->flags) & RQ_WATCH_DEADLOCKED))
        rq_watch_clear(strand->watch, RQ_DOING_RESET);
}

const struct rq_awaited *rq_awaited_pin(struct rq_strand *strand)
{
    for (uintptr_t word = atomic_load(&strand->loan.awaited); word && !(word & PINNED);)
        if (atomic_compare_exchange_weak(&strand->loan.awaited, &word, word | PINNED))
            return (const struct rq_awaited *)word; /* NOLINT(performance-no-int-to-ptr) */
    return NULL;
}

const struct rq_awaited *rq_awaited_pinned(struct rq_strand *strand)
{
    /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
    return (const struct rq_awaited *)(rq_load_relaxed(&strand->loan.awaited) - PINNED);
}

void rq_awaited_unpin(struct rq_strand *strand)
{
    atomic_fetch_sub(&strand->loan.awaited, PINNED);
}

/* A task can end without unlocking, and its stack be unmapped. So the address is looked up. */
static struct rq_strand *strand_at(uintptr_t address, rq_qos likely)
{
    rq_each_worker_in_use (worker, likely) {
        struct rq_strand *current = rq_load_acquire(&worker->strand);
        if ((uintptr_t)current == address)
            return current;
    }
    return rq_fiber_at(address);
}

struct rq_strand *rq_holder_strand(const struct rq_holder *holder)
{
    uint64_t place = rq_load_relaxed(&holder->place);
    rq_qos qos = place & RQ_PLACE_CLASS;
    struct rq_strand *strand =
        qos ? strand_at(place & (RQ_PLACE_MOVED_UP - 1) & ~RQ_PLACE_CLASS, qos) : NULL;
    return strand && !((rq_place_of(strand) ^ place) >> RQ_PLACE_PROGRESS_SHIFT) ? strand : NULL;
}
