/* counters.c - semaphores and wait groups. Each keeps a count above QUEUED in its state. */
#include "sched/task/context.h"
#include "sync/wait_queue.h"

enum {
    ONE = 2
};

_Static_assert(sizeof(struct wait_queue) <= sizeof(rq_sem), "it must fit");
_Static_assert(sizeof(struct wait_queue) <= sizeof(rq_wait_group), "it must fit");

static int null_sem(void)
{
    return rq_fail(EINVAL, "the semaphore is NULL");
}

static int null_group(void)
{
    return rq_fail(EINVAL, "the wait group is NULL");
}

static int check_sum(unsigned state, unsigned count)
{
    if (count > RQ_COUNT_MAX - state / ONE)
        return rq_fail(EOVERFLOW, "the count would exceed RQ_COUNT_MAX");
    return 0;
}

/* Wait to be claimed, unless the state is no longer @state.
 * Return: as rq_wait_sleep(), or 1 if it has not waited. */
static int wait_if_unchanged(struct wait_queue *queue, unsigned state, const char *what,
                             unsigned flags, uint64_t deadline)
{
    struct rq_wait wait;
    struct rq_waiter waiter;
    rq_lock(&queue->guard);
    bool waits = change_state(queue, &state, state | QUEUED);
    if (waits) {
        rq_wait_begin(&wait, what, flags);
        wait.object = queue;
        rq_wait_join(&wait, &waiter, &queue->waiters);
    }
    rq_unlock(&queue->guard);
    return waits ? sleep_in_queue(queue, &wait, &waiter, deadline) : 1;
}

/* On failure *@state is what it has seen. */
static bool take_permit(struct wait_queue *queue, unsigned *state)
{
    for (*state = rq_load_relaxed(&queue->state); *state >= ONE;)
        if (change_state(queue, state, *state - ONE))
            return true;
    return false;
}

int rq_sem_try_acquire(rq_sem *sem)
{
    if (!sem)
        return null_sem();
    return take_permit((struct wait_queue *)sem, &(unsigned){0})
               ? 0
               : rq_fail(EBUSY, "the semaphore has no permit");
}

int rq_sem_acquire_until(rq_sem *sem, uint64_t deadline_ns)
{
    struct wait_queue *queue = (struct wait_queue *)sem;
    if (!queue)
        return null_sem();
    unsigned flags = stoppable_if_timed(deadline_ns);
    int result = flags ? rq_check_stop() : 0;
    if (result)
        return result;
    result = 1;
    for (unsigned state; result > 0 && !take_permit(queue, &state);)
        result = wait_if_unchanged(queue, state, "a semaphore", flags, deadline_ns);
    return rq_min(result, 0);
}

/* With the guard held. Permits go straight to waiters, so none is overtaken. While QUEUED is set
 * nobody else adds any, so the rest cannot overflow. */
static int release_to_waiters(struct wait_queue *queue, unsigned permits, struct rq_wakes *wakes)
{
    int err = check_sum(rq_load_relaxed(&queue->state), permits);
    if (!err) {
        permits -= (unsigned)rq_waiters_claim(&queue->waiters, permits, wakes);
        atomic_fetch_add(&queue->state, permits * ONE - (queue->waiters.first ? 0 : QUEUED));
    }
    return err;
}

int rq_sem_release(rq_sem *sem, unsigned permits)
{
    struct wait_queue *queue = (struct wait_queue *)sem;
    if (!queue)
        return null_sem();
    struct rq_wakes wakes = {0};
    int err = 0;
    for (bool done = false; !done;) {
        unsigned state = rq_load_relaxed(&queue->state);
        if (!(state & QUEUED)) {
            done = (err = check_sum(state, permits)) ||
                   change_state(queue, &state, state + permits * ONE);
            continue;
        }
        rq_lock(&queue->guard);
        if ((done = queue->waiters.first))
            err = release_to_waiters(queue, permits, &wakes);
        rq_unlock(&queue->guard);
    }
    rq_wake(&wakes);
    return err;
}

int rq_wait_group_add(rq_wait_group *group, unsigned count)
{
    struct wait_queue *queue = (struct wait_queue *)group;
    if (!queue)
        return null_group();
    for (unsigned state = rq_load_relaxed(&queue->state);;) {
        int err = check_sum(state, count);
        if (err || change_state(queue, &state, state + count * ONE))
            return err;
    }
}

int rq_wait_group_done(rq_wait_group *group)
{
    struct wait_queue *queue = (struct wait_queue *)group;
    if (!queue)
        return null_group();
    struct rq_wakes wakes = {0};
    for (bool done = false; !done;) {
        unsigned state = rq_load_relaxed(&queue->state);
        if (state < ONE)
            return rq_fail(ERANGE, "the wait group's count is zero");
        if (state != (ONE | QUEUED)) {
            done = change_state(queue, &state, state - ONE);
            continue;
        }
        rq_lock(&queue->guard);
        if ((done = change_state(queue, &state, QUEUED))) {
            rq_waiters_claim(&queue->waiters, SIZE_MAX, &wakes);
            clear_queued_if_empty(queue);
        }
        rq_unlock(&queue->guard);
    }
    rq_wake(&wakes);
    return 0;
}

int rq_wait_group_try_wait(rq_wait_group *group)
{
    if (!group)
        return null_group();
    bool done = atomic_load(&((struct wait_queue *)group)->state) < ONE;
    return done ? 0 : rq_fail(EBUSY, "the wait group's count is above zero");
}

int rq_wait_group_wait_until(rq_wait_group *group, uint64_t deadline_ns)
{
    struct wait_queue *queue = (struct wait_queue *)group;
    if (!queue)
        return null_group();
    int result = 1;
    for (unsigned state; result > 0 && (state = atomic_load(&queue->state)) >= ONE;)
        result = wait_if_unchanged(queue, state, "a wait group", 0, deadline_ns);
    return rq_min(result, 0);
}
