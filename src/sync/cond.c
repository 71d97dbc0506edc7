/* cond.c - condition variables. The count is of signals that the guard's holder is yet to pass on.
 */
#include "sched/task/context.h"
#include "sync/mutex.h"
#include "sync/signal_queue.h"

#include <ringq/fiber.h>

_Static_assert(sizeof(struct signal_queue) <= sizeof(rq_cond), "it must fit");

static int null_cond(void)
{
    return rq_fail(EINVAL, "the condition is NULL");
}

int rq_cond_wait_until(rq_cond *cond, rq_mutex *held, uint64_t deadline_ns)
{
    struct signal_queue *queue = (struct signal_queue *)cond;
    struct mutex *mutex = (struct mutex *)held;
    if (!queue || !mutex)
        return queue ? rq_fail(EINVAL, "the mutex is NULL") : null_cond();
    uint64_t holder = rq_load_relaxed(&mutex->holder.id);
    if (holder != UNOWNED && holder != rq_caller_id())
        return rq_fail(EPERM, "the caller does not hold the mutex");

    unsigned flags = stoppable_if_timed(deadline_ns);
    int err = flags ? rq_check_stop() : 0;
    if (err)
        return err;

    struct rq_wait wait;
    struct rq_waiter waiter;
    rq_wait_begin(&wait, "a condition", flags);
    rq_lock(&queue->guard);
    rq_signal_queue_join(queue, SIGNALS, &wait, &waiter);
    /* A fiber that has moved up for the mutex stays there, since it is going to take it again. */
    uint64_t moved_up = rq_load_relaxed(&mutex->holder.place) & RQ_PLACE_MOVED_UP;
    release(mutex);
    err = rq_signal_queue_sleep(queue, SIGNALS, &wait, &waiter, deadline_ns);
    uint64_t place = rq_before_lock(&mutex->users, wait.strand, !moved_up && holder != UNOWNED);
    acquire(mutex, holder, place | moved_up, RQ_FOREVER);
    return err ? rq_wait_explain(err) : 0; /* anew, because this may be another thread by now */
}

static inline int end_waits(rq_cond *cond, bool ends_all)
{
    struct signal_queue *queue = (struct signal_queue *)cond;
    if (!queue)
        return null_cond();
    for (uint64_t word = atomic_load(&queue->word); word & SIGNAL_QUEUED;) {
        bool is_full = count_in(word) == RQ_COUNT_MAX;
        if (rq_signal_queue_give(queue, SIGNALS, &word,
                                 ends_all || is_full ? word | SIGNAL_ENDS_ALL : word + SIGNAL_ONE))
            break;
    }
    return 0;
}

int rq_cond_signal(rq_cond *cond)
{
    return end_waits(cond, false);
}

int rq_cond_broadcast(rq_cond *cond)
{
    return end_waits(cond, true);
}

/* A broadcast leaves behind only waiters that have timed out. They need nothing but a turn on a CPU
 * to withdraw. */
int rq_cond_destroy(rq_cond *cond)
{
    struct signal_queue *queue = (struct signal_queue *)cond;
    if (!queue)
        return null_cond();
    for (;;) {
        bool has_open_wait = false;
        rq_lock(&queue->guard);
        bool is_empty = !queue->waiters.first;
        for (struct rq_link *link = queue->waiters.first; link && !has_open_wait; link = link->next)
            has_open_wait = atomic_load(&rq_waiter_of(link)->strand->park) & RQ_PARK_OPEN;
        rq_signal_queue_unlock(queue, SIGNALS, false);
        if (is_empty || has_open_wait)
            return is_empty ? 0 : rq_fail(EBUSY, "the condition has a waiter");
        rq_pause_until(rq_after(RQ_US(50)));
    }
}
