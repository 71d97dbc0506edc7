/* lock_queue.h - what a mutex and a read-write lock share: a holder, and waiters in the order of
 * their classes and then of their arrival. Fields are tagged as in wait_queue.h. */
#ifndef RQ_SYNC_LOCK_QUEUE_H
#define RQ_SYNC_LOCK_QUEUE_H

#include "sched/task/lending.h"
#include "sync/wait_queue.h"

/* A lock's holder that is nobody in particular: anyone may unlock. */
#define UNOWNED UINT64_MAX

/* One call's wait for a lock, however often it has to queue. */
struct lock_waiter {
    struct rq_waiter waiter;
    struct rq_wait wait;
    struct rq_awaited awaited;
    uint64_t since;     /* [C] once it has first joined the queue */
    uint64_t id, place; /* [C] what it will write into the lock's struct rq_holder */
    rq_qos rank;        /* [G] */
    unsigned overtaken; /* [G] see rq_lock_queue_age() */
    bool is_exclusive;  /* [G] it is a writer, or must be handed the mutex */
};

static inline struct lock_waiter *lock_waiter_of(struct rq_link *link)
{
    return rq_container_of(link, struct lock_waiter, waiter.link);
}

/* Among a lock's waiters, the program's own threads count as the default class. */
static inline rq_qos rank_of(const struct rq_strand *strand)
{
    rq_qos qos = rq_effective_class(strand);
    return qos ? qos : RQ_QOS_DEFAULT;
}

/* The rest need the guard. With QUEUED set: begin a wait, and take a place. One that @has_waited
 * goes first in its class. The caller has filled in .awaited's object and holder. */
void rq_lock_queue_join(struct wait_queue *queue, const struct rq_lock_users *users,
                        struct lock_waiter *self, const char *what, bool has_waited);

void rq_lock_queue_age(struct wait_queue *queue);

/* Before the lock goes to the first waiter: see that no lower class is kept from it for good. */
static inline void prevent_starving(struct wait_queue *queue)
{
    struct rq_link *first = queue->waiters.first;
    if (first && rq_unlikely(lock_waiter_of(first)->rank != lock_waiter_of(first->prev)->rank))
        rq_lock_queue_age(queue);
}

#endif
