/* schedule.h - locks a queue; and, as it is unlocked, works out which workers it needs.
 *
 * Invariant, whenever the locks are free: if a task could start, an activation is pending in its
 * class. If none waits and a slot is free, one is pending or is reserved for the next post.
 * For a member of a hierarchy, a slot is free only when the hierarchy's next is its own. */
#ifndef RQ_QUEUE_SCHEDULE_H
#define RQ_QUEUE_SCHEDULE_H

#include "queue/order.h"

/* With the head's lock held: take the tail's, and take back what a post could use. */
static inline void lock_tail(rq_queue *queue)
{
    lock_tail_only(queue);
    queue->pending &= ~(UINT32_C(1) << queue->tail.reserved); /* bit 0 is no activation's */
    queue->tail.reserved = 0;
    rq_store_relaxed(&queue->tail.solo, false);
    if (rq_load_relaxed(&queue->tail.has_arrivals))
        rq_admit(queue, take_arrivals(queue));
}

static inline void rq_queue_lock(rq_queue *queue)
{
    rq_lock(&queue->lock);
    lock_tail(queue);
}

/* Restore the invariant, release both locks, and do what was deferred. The queue may be gone on
 * return, unless the caller has retained it or holds one of its tasks. */
void rq_queue_unlock(rq_queue *queue);

/* With no lock held: take one off .pins. */
void rq_queue_drop_pin(void *queue);

void rq_queue_unlock_and_tell(rq_queue *queue);

/* Release the head's lock, for a holder that has kept the invariant. */
static inline void unlock_head(rq_queue *queue)
{
    const struct deferred *deferred = &queue->deferred;
    if (rq_unlikely(deferred->wakes.claimed || deferred->followers.first || deferred->completions))
        rq_queue_unlock_and_tell(queue);
    else
        rq_unlock(&queue->lock);
}

/* With the head's lock held: whether the queue's next deadline has no alarm. */
static inline bool lacks_alarm(const rq_queue *queue)
{
    return has_deadlines(queue) &&
           !(queue->pending & ACTIVATION_BIT(ALARM, queue->extension->alarm_qos));
}

/* Push the activation whose bit has @index: the helper, or the turn in the queue's own class. */
static inline void send_own(rq_queue *queue, unsigned index)
{
    if (index < HELPER)
        rq_sched_push(index, &queue->turn.runnable);
    else
        rq_sched_push_helper(index - HELPER, &queue->helper.runnable);
}

/* The rest need both locks. Whether nothing waits, runs or is being reported on. */
bool rq_is_quiet(rq_queue *queue);

/* Give a driver's queue back to the workers. */
void rq_end_driving(rq_queue *queue);

#endif
