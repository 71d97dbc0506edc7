/* counters.c - semaphores and wait groups. Each keeps a count above RQ_QUEUED in its state. */
#include "sync/line.h"

#include <limits.h>

enum {
    ONE = 2
};

_Static_assert(sizeof(struct rq_line) <= sizeof(rq_sem), "it must fit");
_Static_assert(sizeof(struct rq_line) <= sizeof(rq_wait_group), "it must fit");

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

static bool take_permit(struct rq_line *line)
{
    for (unsigned state = rq_load_relaxed(&line->state); state >= ONE;)
        if (rq_line_change(line, &state, state - ONE))
            return true;
    return false;
}

int rq_sem_try_acquire(rq_sem *sem)
{
    if (!sem)
        return null_sem();
    return take_permit((struct rq_line *)sem) ? 0 : rq_fail(EBUSY, "the semaphore has no permit");
}

int rq_sem_acquire_until(rq_sem *sem, uint64_t deadline_ns)
{
    struct rq_line *line = (struct rq_line *)sem;
    if (!line)
        return null_sem();
    while (!take_permit(line)) {
        rq_label_wait("a semaphore");
        rq_lock(&line->guard);
        unsigned state = rq_load_relaxed(&line->state);
        if (state < ONE && rq_line_change(line, &state, RQ_QUEUED))
            return rq_line_join(line, deadline_ns);
        rq_unlock(&line->guard);
    }
    return 0;
}

/* With the guard held; releases it. Permits go straight to waiters, so none is overtaken. The rest
 * are counted before the last waiter is called, as from then on others may add theirs. */
static int release_to_waiters(struct rq_line *line, unsigned permits)
{
    struct rq_list called = {0};
    int err = check_sum(rq_load_relaxed(&line->state), permits);
    rq_list_each (link, &line->seats) {
        if (err || !permits)
            break;
        unsigned rest = link->next ? 0 : permits - 1;
        if (rest)
            atomic_fetch_add(&line->state, rest * ONE);
        permits -= rest + rq_line_call(line, rq_seat_of(link), &called);
    }
    if (!err && permits)
        atomic_fetch_add(&line->state, permits * ONE);
    rq_line_unlock_and_wake(line, called);
    return err;
}

int rq_sem_release(rq_sem *sem, unsigned permits)
{
    struct rq_line *line = (struct rq_line *)sem;
    if (!line)
        return null_sem();
    for (;;) {
        unsigned state = rq_load_relaxed(&line->state);
        if (!(state & RQ_QUEUED)) {
            int err = check_sum(state, permits);
            if (err || rq_line_change(line, &state, state + permits * ONE))
                return err;
        } else if (rq_line_lock_if_queued(line)) {
            return release_to_waiters(line, permits);
        }
    }
}

int rq_wait_group_add(rq_wait_group *group, unsigned count)
{
    struct rq_line *line = (struct rq_line *)group;
    if (!line)
        return null_group();
    for (unsigned state = rq_load_relaxed(&line->state);;) {
        int err = check_sum(state, count);
        if (err || rq_line_change(line, &state, state + count * ONE))
            return err;
    }
}

int rq_wait_group_done(rq_wait_group *group)
{
    struct rq_line *line = (struct rq_line *)group;
    if (!line)
        return null_group();
    for (;;) {
        unsigned state = rq_load_relaxed(&line->state);
        if (state < ONE)
            return rq_fail(ERANGE, "the wait group's count is zero");
        if (state != (ONE | RQ_QUEUED)) {
            if (rq_line_change(line, &state, state - ONE))
                return 0;
        } else if (rq_line_lock_if_queued(line)) {
            struct rq_list called = {0};
            bool last = rq_line_change(line, &state, RQ_QUEUED);
            if (last)
                rq_line_call_oldest(line, UINT_MAX, &called);
            rq_line_unlock_and_wake(line, called);
            if (last)
                return 0;
        }
    }
}

int rq_wait_group_try_wait(rq_wait_group *group)
{
    if (!group)
        return null_group();
    bool done = atomic_load(&((struct rq_line *)group)->state) < ONE;
    return done ? 0 : rq_fail(EBUSY, "the wait group's count is above zero");
}

int rq_wait_group_wait_until(rq_wait_group *group, uint64_t deadline_ns)
{
    struct rq_line *line = (struct rq_line *)group;
    if (!line)
        return null_group();
    for (unsigned state; (state = atomic_load(&line->state)) >= ONE;) {
        rq_label_wait("a wait group");
        rq_lock(&line->guard);
        if (rq_line_change(line, &state, state | RQ_QUEUED))
            return rq_line_join(line, deadline_ns);
        rq_unlock(&line->guard);
    }
    return 0;
}
