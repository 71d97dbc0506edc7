/* settle.h - works out what a queue needs after a change, and sees to it once unlocked.
 *
 * Invariant, whenever the locks are free: if a task could start, a call is out in its class; if
 * none waits and a slot is free, such a call is out or is lent to the next post. */
#ifndef RQ_QUEUE_SETTLE_H
#define RQ_QUEUE_SETTLE_H

#include "queue/order.h"
#include "sched/park.h"

/* What must wait until the locks are released, because it may make a system call. */
struct rq_effects {
    rq_completions *completions; /* to signal and let go of */
    struct rq_wakes wakes;
};

static inline void rq_effects_init(struct rq_effects *effects)
{
    effects->completions = NULL;
    effects->wakes.count = 0;
}

static inline bool rq_effects_are_pending(const struct rq_effects *effects)
{
    return effects->completions || effects->wakes.count;
}

void rq_effects_apply(struct rq_effects *effects);

/* Both locks have just been taken: take back the call that was lent, and admit the arrivals. */
static inline void rq_take_over_tail(rq_queue *queue)
{
    queue->calls_out &= ~(UINT32_C(1) << queue->tail.lent); /* bit 0 is no call's */
    queue->tail.lent = 0;
    rq_store_relaxed(&queue->tail.solo, false);
    if (rq_load_relaxed(&queue->tail.has_arrivals))
        rq_admit_arrivals(queue);
}

void rq_wrest_tail(rq_queue *queue);

/* With the head's lock held. */
static inline void rq_lock_tail(rq_queue *queue)
{
    if (rq_unlikely(!rq_try_lock(&queue->tail.lock)))
        rq_wrest_tail(queue);
    rq_take_over_tail(queue);
}

static inline void rq_lock_both(rq_queue *queue, struct rq_effects *effects)
{
    rq_effects_init(effects);
    rq_lock(&queue->lock);
    rq_lock_tail(queue);
}

/* Restore the invariant, release both locks and apply @effects, which can then be used again.
 * The queue may be gone on return, unless the caller holds it or one of its tasks. */
void rq_settle(rq_queue *queue, struct rq_effects *effects);

/* With the head's lock held: whether one delayed task more or less leaves nothing to settle, as
 * long as it is not a new earliest. An alarm that is armed too early only fires in vain. */
static inline bool rq_delays_are_routine(const rq_queue *queue)
{
    return queue->annex && rq_deadline_count(&queue->annex->deadlines) > 1 &&
           queue->capacity == SIZE_MAX && !queue->closed && !rq_load_relaxed(&rq_runtime.phase);
}

/* Release the head's lock, where there is nothing to settle. */
static inline void rq_unlock_head(rq_queue *queue, struct rq_effects *effects)
{
    rq_unlock(&queue->lock);
    if (rq_unlikely(rq_effects_are_pending(effects)))
        rq_effects_apply(effects);
}

/* As rq_settle(), but the head's lock stays held and nothing is finalized: for one who will park.
 */
void rq_settle_keeping_head(rq_queue *queue, struct rq_effects *effects);

/* Send the call whose bit has @index: the helper, or the turn in the queue's own class. */
static inline void rq_send_own_call(rq_queue *queue, unsigned index)
{
    if (index < RQ_CALL_HELPER)
        rq_sched_push(index, &queue->turn);
    else
        rq_sched_push_helper(index - RQ_CALL_HELPER, &queue->helper);
}

/* With both locks held: settle, and wait in @list, one of the queue's. A waiting task lends its
 * class to the queue meanwhile. Return: as rq_park(), with no lock held. */
int rq_settle_and_park(rq_queue *queue, struct rq_effects *effects, struct rq_waiter *waiter,
                       struct rq_list *list, uint64_t deadline);

/* Whether nothing waits, runs or is being reported on. */
bool rq_is_quiet(rq_queue *queue);

void rq_unpin(void *queue);

#endif
