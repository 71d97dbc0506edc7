/* park.h - the one way to wait for another thread.
 *
 * Waiters stand in a list that belongs to the awaited object and is guarded by its lock. A waker
 * picks them under that lock, and makes the system calls after releasing it. */
#ifndef RQ_SCHED_PARK_H
#define RQ_SCHED_PARK_H

#include "base/list.h"
#include "base/lock.h"

#include <ringq/types.h>

/* A deadline that never comes either, for a wait whose caller could only wait again if it failed.
 */
#define RQ_WITHOUT_FAIL (RQ_FOREVER - 1)

struct rq_fiber;
struct rq_sleeper;
struct rq_worker;

/* It lives on the waiter's stack. */
struct rq_waiter {
    struct rq_link link;
    atomic_uint state;
    struct rq_fiber *fiber;     /* or NULL; a fiber has its own state */
    struct rq_sleeper *sleeper; /* a worker's, or NULL for a thread of the program's */
};

/* Sleepers that have been picked and are yet to be woken. Set .count to 0 to start. */
struct rq_wakes {
    unsigned count;
    struct {
        struct rq_fiber *fiber;
        struct rq_sleeper *sleeper;
        atomic_uint *futex;
    } sleepers[4];
};

static inline struct rq_waiter *rq_waiter_of(struct rq_link *link)
{
    return rq_container_of(link, struct rq_waiter, link);
}

/* Join the end of @list, release @lock, and wait to be picked. @waker is the class whose worker
 * will likely do that, or RQ_QOS_UNSET. A fiber is suspended, and may return on another thread.
 * Return: 0 if picked, else -ETIMEDOUT or -EAGAIN. Either way the waiter is out of the list and
 *         the lock is not held; the caller keeps both alive until then. */
int rq_park(struct rq_waiter *waiter, struct rq_list *list, struct rq_lock *lock, uint64_t deadline,
            rq_qos waker);

/* The step that lets wakers find a waiter. Until it is complete, the waiter cannot leave. */
struct rq_opening {
    /* It must not block. Return: true after a full fence, or false to go on to .finish. */
    bool (*begin)(struct rq_opening *self);
    void (*finish)(struct rq_opening *self);
};

/* rq_park() for a @list that nobody knows of before @opening, and so with @lock not held. If it
 * can, a fiber's worker does the opening after leaving its stack; nothing then races the switch. */
int rq_park_unseen(struct rq_waiter *waiter, struct rq_list *list, struct rq_lock *lock,
                   uint64_t deadline, struct rq_opening *opening);

/* Say, for reports, what the caller's next wait is for. @what is a literal, such as "a mutex". */
void rq_label_wait(const char *what);

/* A thread's wait for nothing but @deadline. */
void rq_park_alone(uint64_t deadline);

/* Around a worker's own blocking call: another worker takes its place meanwhile. */
void rq_worker_step_aside(struct rq_worker *self);
void rq_worker_step_back(struct rq_worker *self);

/* With the list's lock held: end one wait, or all. The waiter may be gone on return. */
void rq_pick(struct rq_waiter *waiter, struct rq_list *list, struct rq_wakes *wakes);

static inline void rq_pick_all(struct rq_list *list, struct rq_wakes *wakes)
{
    while (list->first)
        rq_pick(rq_waiter_of(list->first), list, wakes);
}

/* Wake those that were picked. It touches neither the object nor the waiters. */
void rq_wake(struct rq_wakes *wakes);

#endif
