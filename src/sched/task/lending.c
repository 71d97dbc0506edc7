/* lending.c - moves a fiber up for a lock, and ends a holder's loan. */
#include "sched/task/lending.h"

#include "os/credentials.h"
#include "sched/core/raise.h"
#include "sched/core/ticker.h"
#include "sched/task/wait.h"

enum {
    SINCE_SHIFT = 6,
    CLOCK_SHIFT = 27 /* .word counts time in eighths of a second, and wraps after 100 days */
};

static unsigned with_classes(rq_qos highest, rq_qos lowest)
{
    return highest | lowest << RQ_USERS_LOWEST_SHIFT;
}

/* A lock that the highest class has stopped using is not worth two moves any more. */
static unsigned aged(unsigned word, rq_qos own, rq_qos lowest)
{
    unsigned now = (unsigned)(rq_now() >> CLOCK_SHIFT | 1) << SINCE_SHIFT;
    unsigned since = word >> SINCE_SHIFT << SINCE_SHIFT;
    if (since && (now - since) >> SINCE_SHIFT > RQ_CEILING_LASTS_NS >> CLOCK_SHIFT)
        return with_classes(own, lowest);
    return with_classes(word & RQ_USERS_HIGHEST, lowest) | (since ? since : now);
}

uint64_t rq_note_other_user(struct rq_lock_users *users, struct rq_strand *self, bool may_move)
{
    rq_qos own = rq_own_class(self);
    if (!own)
        return rq_place_of(self);
    /* Another identity is the thread's, so a fiber that has taken one on must stay there. */
    may_move = may_move && self->is_fiber && !rq_can_raise() && !rq_impersonations;
    unsigned word = rq_load_relaxed(&users->word), wanted;
    do {
        rq_qos highest = word & RQ_USERS_HIGHEST,
               lowest = (word & RQ_USERS_LOWEST) >> RQ_USERS_LOWEST_SHIFT;
        lowest = lowest ? rq_min(lowest, own) : own;
        wanted = own >= highest ? with_classes(own, lowest)
                 : may_move     ? aged(word, own, lowest)
                                : (word & ~(unsigned)RQ_USERS_LOWEST) | with_classes(0, lowest);
    } while (wanted != word && !atomic_compare_exchange_weak(&users->word, &word, wanted));

    uint8_t ceiling = wanted & RQ_USERS_HIGHEST;
    if (!may_move || ceiling <= own)
        return rq_place_of(self);
    self->loan.ceiling = rq_max(self->loan.ceiling, ceiling);
    self->loan.ceiling_locks++;
    rq_move_to_owed_class(self);
    return rq_place_of(self) | RQ_PLACE_MOVED_UP;
}

/* Only the supervisor knows whether another waiter needs the loan too, and it lends again if so. */
void rq_after_unlock(uint64_t place, rq_qos woken)
{
    struct rq_strand *self = rq_current_strand();
    struct rq_loan *loan = &self->loan;
    if (place & RQ_PLACE_MOVED_UP && loan->ceiling_locks && !--loan->ceiling_locks)
        loan->ceiling = 0;
    rq_qos lent = rq_load_relaxed(&loan->lent);
    if (lent && woken >= lent) {
        rq_store_relaxed(&loan->lent, 0);
        rq_supervisor_alert();
        rq_raise_end_own(rq_worker_of(self));
    }
    if (loan->is_away)
        rq_move_to_owed_class(self);
}
