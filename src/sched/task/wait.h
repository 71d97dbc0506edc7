/* wait.h - the one wait, which is under every blocking call, on fibers and threads alike.
 *
 * The caller begins a wait, joins any number of wait queues, and sleeps. Each queue is a list under
 * its object's lock. The first waker to claim the wait ends it, unless the deadline does; see
 * sched/core/wake.h. The winner takes its own waiter out of its list, and the caller withdraws the
 * others. */
#ifndef RQ_SCHED_TASK_WAIT_H
#define RQ_SCHED_TASK_WAIT_H

#include "base/list.h"
#include "sched/core/turn.h"
#include "sched/core/wake.h"
#include "sched/task/awaited.h"

enum {
    /* It fails with -EAGAIN if all the tasks of the class wait, and no thread or stack can be had.
     */
    RQ_WAIT_MAY_FAIL = RQ_PARK_MAY_FAIL,
    /* It fails with -ECANCELED or -ETIMEDOUT if the caller is stopped; see rq_check_stop(). */
    RQ_WAIT_STOPPABLE = 16,
    /* It is for a descriptor or an item, so its length says nothing about the task's health. */
    RQ_WAIT_FOR_INPUT = 32
};

/* Both structs live on the caller's stack. */
struct rq_wait {
    struct rq_strand *strand;
    const char *what;
    unsigned flags;
    rq_qos waker;       /* hint: the class whose worker will likely end it, or RQ_QOS_UNSET */
    const void *object; /* or NULL: the address of what it waits for */
    struct rq_awaited *awaited; /* or NULL, if nobody in particular holds that */
};

/* A wait's place in one queue. */
struct rq_waiter {
    struct rq_link link;
    struct rq_strand *strand;
    bool claimed; /* this is the one through which the wait ended */
};

/* @what is a literal for reports, such as "a mutex". The caller must go on to rq_wait_sleep(). */
static inline void rq_wait_begin(struct rq_wait *wait, const char *what, unsigned flags)
{
    *wait = (struct rq_wait){.strand = rq_current_strand(), .what = what, .flags = flags};
    rq_park_open(wait->strand, flags);
}

/* Before the sleep: say who is to blame for the wait. @awaited must last until it is over. */
static inline void rq_wait_blame(struct rq_wait *wait, struct rq_awaited *awaited)
{
    awaited->qos = (uint8_t)rq_effective_class(wait->strand);
    wait->awaited = awaited;
    wait->object = awaited->object;
}

/* With the lock of @queue held. */
static inline void rq_wait_join(struct rq_wait *wait, struct rq_waiter *waiter,
                                struct rq_list *queue)
{
    waiter->strand = wait->strand;
    waiter->claimed = false;
    rq_list_append(queue, &waiter->link);
}

/* With no lock held. It may return on another thread.
 * Return: 0 if a waker has claimed it; else a negative errno, with the cause recorded. -EINTR is
 * only for a wait that .renews, and has none. */
int rq_wait_sleep(struct rq_wait *wait, uint64_t deadline);

/* In place of rq_wait_sleep(), for a caller that need not wait after all.
 * Return: false if someone has claimed the wait first, and the caller must still sleep. */
static inline bool rq_wait_abandon(struct rq_wait *wait)
{
    return rq_park_claim(wait->strand, 0, 0);
}

/* Record the cause of a failed wait. Return: @err. */
int rq_wait_explain(int err);

/* All those steps for one queue, and a @wait with all but its strand filled in. As with a condition
 * variable, @lock is held before and after, and released meanwhile. Return: as rq_wait_sleep(). */
int rq_wait_in(struct rq_list *queue, struct rq_lock *lock, struct rq_wait wait, uint64_t deadline);

static inline struct rq_waiter *rq_waiter_of(struct rq_link *link)
{
    return rq_container_of(link, struct rq_waiter, link);
}

/* With the queue's lock held: whether the wait could still be claimed a moment ago. */
static inline bool rq_waiter_is_open(const struct rq_waiter *waiter)
{
    return rq_load_relaxed(&waiter->strand->park) & RQ_PARK_OPEN;
}

/* With the queue's lock held: try to end a wait. If this wins, the waiter is out of @queue but
 * stays in place until rq_wake(@wakes). If not, it is left in @queue for its caller to withdraw. */
static inline bool rq_waiter_claim(struct rq_waiter *waiter, struct rq_list *queue,
                                   struct rq_wakes *wakes)
{
    if (!rq_park_claim(waiter->strand, 0, 0))
        return false;
    waiter->claimed = true;
    rq_list_remove(queue, &waiter->link);
    rq_wakes_add(wakes, waiter->strand);
    return true;
}

/* The same for the oldest waits that are still open, up to @most. Return: how many it has ended. */
static inline size_t rq_waiters_claim(struct rq_list *queue, size_t most, struct rq_wakes *wakes)
{
    size_t count = 0;
    for (struct rq_link *link = queue->first, *next; link && count < most; link = next) {
        next = link->next;
        count += rq_waiter_claim(rq_waiter_of(link), queue, wakes);
    }
    return count;
}

/* Around a system call that blocks the thread. Reports and traces show it as a wait, and if the
 * caller is a worker, another takes its place meanwhile. */
void rq_wait_begin_in_kernel(struct rq_wait *wait, const char *what, unsigned flags);
void rq_wait_end_in_kernel(struct rq_wait *wait);

/* Sleep until @deadline, even in a stopped task. */
void rq_pause_until(uint64_t deadline);

/* For a fiber only: make @qos its own class, let the other work of that go first, and go on there.
 */
void rq_yield_to_class(rq_qos qos);

/* Move the calling fiber to the class that its loans call for, unless it is there. */
void rq_move_to_owed_class(struct rq_strand *fiber);

void rq_yield_if_others_wait(struct rq_strand *fiber);

/* For a fiber whose calls need not wait: let other work go first after so many @calls, and in each
 * tick. Most calls do not even look. */
static RQ_ALWAYS_INLINE void rq_yield_if_due(unsigned calls)
{
    struct rq_strand *strand = rq_current_strand();
    if (rq_unlikely(!strand->is_fiber))
        return;
    struct rq_worker *worker = rq_worker_of(strand);
    uint64_t count = rq_count_operation(worker);
    if (rq_unlikely(count % rq_min(calls, 16) == 0) &&
        (count % calls == 0 || rq_has_ticked(worker)))
        rq_yield_if_others_wait(strand);
}

#endif
