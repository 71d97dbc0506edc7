/* counters.c - semaphores and wait groups. */
#include "sched/task/context.h"
#include "sync/signal_queue.h"

_Static_assert(sizeof(struct signal_queue) <= sizeof(rq_sem), "it must fit");
_Static_assert(sizeof(struct signal_queue) <= sizeof(rq_wait_group), "it must fit");

static int null_sem(void)
{
    return rq_fail(EINVAL, "the semaphore is NULL");
}

static int null_group(void)
{
    return rq_fail(EINVAL, "the wait group is NULL");
}

static int check_sum(uint64_t word, unsigned count)
{
    if (count > RQ_COUNT_MAX - count_in(word))
        return rq_fail(EOVERFLOW, "the count would exceed RQ_COUNT_MAX");
    return 0;
}

/* While there are waiters, permits are theirs first. On failure *@word is what it has seen. */
static bool take_spare_permit(struct signal_queue *queue, uint64_t *word)
{
    for (*word = rq_load_relaxed(&queue->word); count_in(*word) && !(*word & SIGNAL_QUEUED);)
        if (change_word(queue, word, *word - SIGNAL_ONE))
            return true;
    return false;
}

int rq_sem_try_acquire(rq_sem *sem)
{
    struct signal_queue *queue = (struct signal_queue *)sem;
    if (!queue)
        return null_sem();
    uint64_t word;
    bool has_taken = take_spare_permit(queue, &word);
    if (!has_taken && count_in(word)) { /* there may be more than the waiters need */
        rq_lock(&queue->guard);
        has_taken = rq_signal_queue_unlock(queue, PERMITS, true);
    }
    return has_taken ? 0 : rq_fail(EBUSY, "the semaphore has no permit");
}

int rq_sem_acquire_until(rq_sem *sem, uint64_t deadline_ns)
{
    struct signal_queue *queue = (struct signal_queue *)sem;
    if (!queue)
        return null_sem();
    unsigned flags = stoppable_if_timed(deadline_ns);
    int err = flags ? rq_check_stop() : 0;
    if (err || take_spare_permit(queue, &(uint64_t){0}))
        return err;
    struct rq_wait wait;
    struct rq_waiter waiter;
    rq_wait_begin(&wait, "a semaphore", flags);
    rq_lock(&queue->guard);
    if (!queue->waiters.first) /* from here on nobody else takes a permit */
        atomic_fetch_or(&queue->word, SIGNAL_QUEUED);
    rq_signal_queue_join(queue, PERMITS, &wait, &waiter);
    return rq_signal_queue_sleep(queue, PERMITS, &wait, &waiter, deadline_ns);
}

int rq_sem_release(rq_sem *sem, unsigned permits)
{
    struct signal_queue *queue = (struct signal_queue *)sem;
    if (!queue)
        return null_sem();
    for (uint64_t word = rq_load_relaxed(&queue->word);;) {
        int err = check_sum(word, permits);
        uint64_t wanted = word + permits * SIGNAL_ONE;
        if (err || (word & SIGNAL_QUEUED ? rq_signal_queue_give(queue, PERMITS, &word, wanted)
                                         : change_word(queue, &word, wanted)))
            return err;
    }
}

int rq_wait_group_add(rq_wait_group *group, unsigned count)
{
    struct signal_queue *queue = (struct signal_queue *)group;
    if (!queue)
        return null_group();
    for (uint64_t word = rq_load_relaxed(&queue->word);;) {
        int err = check_sum(word, count);
        if (err || change_word(queue, &word, word + count * SIGNAL_ONE))
            return err;
    }
}

int rq_wait_group_done(rq_wait_group *group)
{
    struct signal_queue *queue = (struct signal_queue *)group;
    if (!queue)
        return null_group();
    for (uint64_t word = rq_load_relaxed(&queue->word); count_in(word);) {
        uint64_t wanted = word - SIGNAL_ONE;
        if (!count_in(wanted) && word & SIGNAL_QUEUED
                ? rq_signal_queue_give(queue, UNFINISHED, &word, wanted | SIGNAL_ENDS_ALL)
                : change_word(queue, &word, wanted))
            return 0;
    }
    return rq_fail(ERANGE, "the wait group's count is zero");
}

int rq_wait_group_try_wait(rq_wait_group *group)
{
    if (!group)
        return null_group();
    bool done = !count_in(atomic_load(&((struct signal_queue *)group)->word));
    return done ? 0 : rq_fail(EBUSY, "the wait group's count is above zero");
}

int rq_wait_group_wait_until(rq_wait_group *group, uint64_t deadline_ns)
{
    struct signal_queue *queue = (struct signal_queue *)group;
    if (!queue)
        return null_group();
    if (!count_in(atomic_load(&queue->word)))
        return 0;
    struct rq_wait wait;
    struct rq_waiter waiter;
    rq_wait_begin(&wait, "a wait group", 0);
    rq_lock(&queue->guard);
    if (!count_in(atomic_fetch_or(&queue->word, SIGNAL_QUEUED)))
        atomic_fetch_or(&queue->word, SIGNAL_ENDS_ALL);
    rq_signal_queue_join(queue, UNFINISHED, &wait, &waiter);
    return rq_signal_queue_sleep(queue, UNFINISHED, &wait, &waiter, deadline_ns);
}
