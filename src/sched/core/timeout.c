/* timeout.c - each worker has a set of alarms for the fibers that it suspends, and its class sees
 * one alarm for them all. Most timeouts are cancelled, so that one seldom changes, and a wait with
 * a deadline writes nothing that all workers share. Any worker fires the set. */
#include "sched/core/timeout.h"

#include "base/clock.h"
#include "sched/core/deadline.h"
#include "sched/core/wake.h"

/* An arm changes the set and then reads the class's alarm. A firing clears that alarm and then
 * reads the set. The set's lock, or its inbox, orders the two. */
static bool show_to_class(struct worker *worker, uint64_t when)
{
    struct rq_alarms *set = &worker->cls->alarms;
    bool is_earliest = rq_alarm_advance(set, &worker->timeouts_alarm, when, true);
    /* Several threads advance this alarm. While one is on its way to the inbox, a firing may miss
     * the alarm and undo what another has told the set. So each tells it the latest time. */
    uint64_t due = atomic_load(&worker->timeouts_alarm.due);
    return (due & RQ_ALARM_IN_INBOX && due < rq_atomic_lower(&set->next, due)) || is_earliest;
}

static void fire_timeouts(struct rq_alarm *alarm, uint64_t now, struct rq_chain *due)
{
    struct worker *worker = rq_container_of(alarm, struct worker, timeouts_alarm);
    rq_chain_append(due, rq_alarms_fire(&worker->timeouts, now, RQ_ALARMS_AT_ONCE));
    uint64_t next = atomic_load(&worker->timeouts.next);
    if (next != RQ_FOREVER)
        show_to_class(worker, next);
}

void rq_timeouts_init(struct worker *worker)
{
    rq_store_relaxed(&worker->timeouts.next, RQ_FOREVER);
    worker->timeouts_alarm.fire = fire_timeouts;
}

static void time_out(struct rq_alarm *alarm, uint64_t now, struct rq_chain *due)
{
    (void)now;
    struct fiber *fiber = rq_container_of(alarm, struct fiber, timeout);
    struct rq_strand *strand = &fiber->strand;
    /* A fiber that has slept is no longer in the cache. Resuming it would wait for one line after
     * another. So its struct and the top of its stack are fetched while other alarms fire. */
    rq_prefetch_range((char *)fiber - 768, 768 + offsetof(struct fiber, watch.reset_at));
    if (rq_park_claim(strand, 0, ETIMEDOUT) && rq_park_release(strand))
        rq_chain_append(due, rq_chain_of(&strand->resume.item));
}

void rq_timeout_arm(struct worker *carrier, struct fiber *fiber, uint64_t deadline)
{
    fiber->timeout.fire = time_out;
    rq_alarm_arm(&carrier->timeouts, &fiber->timeout, deadline);
    show_to_class(carrier, deadline); /* the carrier looks at that before its next turn or sleep */
}

void rq_timeout_cancel(struct worker *carrier, struct fiber *fiber)
{
    rq_alarm_cancel(&carrier->timeouts, &fiber->timeout);
    /* The class's alarm would now wake an idle runtime for nothing, perhaps hours from now. */
    if (rq_load_relaxed(&carrier->timeouts.next) != RQ_FOREVER ||
        !rq_is_far_off(rq_load_relaxed(&carrier->timeouts_alarm.due)) ||
        !show_to_class(carrier, rq_after(RQ_ALARM_LINGER_NS)))
        return;
    struct worker *owner = atomic_load(&carrier->cls->timer_owner); /* pairs with own_timer() */
    if (owner)
        rq_sleeper_wake(&owner->sleeper);
    else /* whoever arms a later one will think that this one is being watched */
        rq_deadline_cover(carrier->cls->qos);
}
