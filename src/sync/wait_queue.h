/* wait_queue.h - a state word and the waiters of a mutex or a read-write lock.
 *
 * A waiter may free the object as soon as its wait ends. So a waker claims waiters under the guard,
 * finishes with the object, and only then wakes them.
 * Fields: [C] constant   [G] under the guard   [A] atomic */
#ifndef RQ_SYNC_WAIT_QUEUE_H
#define RQ_SYNC_WAIT_QUEUE_H

#include "base/error.h"
#include "sched/task/wait.h"

#include <ringq/sync.h>

/* For the structs that lie over the public ones. */
#define RQ_OVERLAY __attribute__((may_alias))

/* The lowest bit of .state. It is set exactly while there are waiters, and changes only under the
 * guard. A releaser that finds it clear needs one compare-and-swap, which is its last touch of the
 * object. One that finds waiters under the guard knows that they keep the object alive. */
enum {
    QUEUED = 1
};

struct RQ_OVERLAY wait_queue {
    struct rq_lock guard;
    atomic_uint state; /* [A] the object's own. A release pairs with the acquisitions after it. */
    struct rq_list waiters; /* [G] see lock_queue.h */
};

/* Whether a change from *@seen to @wanted succeeded; if not, *@seen is the state now. */
static inline bool change_state(struct wait_queue *queue, unsigned *seen, unsigned wanted)
{
    return atomic_compare_exchange_strong(&queue->state, seen, wanted);
}

/* With the guard held, after waiters have been taken out. */
static inline void clear_queued_if_empty(struct wait_queue *queue)
{
    if (!queue->waiters.first)
        atomic_fetch_and(&queue->state, ~(unsigned)QUEUED);
}

/* After joining, without the guard. Return: as rq_wait_sleep(). Either way the waiter is out. */
static inline int sleep_in_queue(struct wait_queue *queue, struct rq_wait *wait,
                                 struct rq_waiter *waiter, uint64_t deadline)
{
    int err = rq_wait_sleep(wait, deadline);
    if (rq_unlikely(err)) {
        rq_lock(&queue->guard);
        rq_list_remove(&queue->waiters, &waiter->link);
        clear_queued_if_empty(queue);
        rq_unlock(&queue->guard);
    }
    return err;
}

#endif
