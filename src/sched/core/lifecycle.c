/* lifecycle.c - the counts of users and of loose tasks. */
#include "sched/core/lifecycle.h"

#include "base/error.h"
#include "sched/core/hooks.h"

#define RUNNING (UINT64_C(1) << 63)

struct rq_runtime rq_runtime;

static _Atomic uint64_t users;      /* with RUNNING */
static _Atomic uint64_t open_users; /* those not winding down; it orders nothing */
static RQ_OWN_LINE _Atomic uint64_t loose_from_outside;

static RQ_THREAD_LOCAL bool is_ending;

void rq_runtime_note_thread_end(void)
{
    is_ending = true;
}

bool rq_runtime_is_running(void)
{
    return atomic_load(&users) & RUNNING;
}

bool rq_runtime_try_join(void)
{
    uint64_t count = atomic_load(&users);
    while (count & RUNNING) /* pairs with rq_runtime_try_to_close() */
        if (atomic_compare_exchange_weak(&users, &count, count + 1))
            return true;
    return false;
}

int rq_runtime_join_briefly(void)
{
    if (rq_runtime_try_join())
        return 0;
    return is_ending ? rq_fail(ESHUTDOWN, "the runtime is stopping, and this thread with it")
                     : rq_hooks.start_runtime();
}

int rq_runtime_join(void)
{
    int err = rq_runtime_check_serving();
    if (!err && !(err = rq_runtime_join_briefly()))
        atomic_fetch_add(&open_users, 1);
    return err;
}

void rq_runtime_wind_down(void)
{
    atomic_fetch_sub(&open_users, 1);
}

void rq_runtime_leave(void)
{
    rq_assert(rq_runtime_users());
    atomic_fetch_sub(&users, 1);
}

int rq_runtime_loose_begin_outside(void)
{
    int err = rq_runtime_check_serving();
    if (err)
        return err;
    atomic_fetch_add(&loose_from_outside, 1); /* then read users; pairs with the close */
    if (rq_likely(rq_runtime_is_running()))
        return 0;
    if ((err = rq_runtime_join_briefly()))
        rq_runtime_loose_end_outside();
    else
        rq_runtime_leave();
    return err;
}

void rq_runtime_loose_end_outside(void)
{
    atomic_fetch_sub(&loose_from_outside, 1);
}

/* A task is counted as begun before it ends, so reading the ends first never misses one. */
uint64_t rq_runtime_loose_tasks(void)
{
    uint64_t count = 0;
    rq_each_class (qos)
        rq_each_worker (worker, qos)
            count -= rq_load_acquire(&worker->loose_ended);
    rq_each_class (qos)
        rq_each_worker (worker, qos)
            count += rq_load_acquire(&worker->loose_begun);
    return count + atomic_load(&loose_from_outside);
}

void rq_runtime_open(void)
{
    atomic_store(&users, RUNNING);
}

bool rq_runtime_try_to_close(void)
{
    if (rq_runtime_loose_tasks() ||
        !atomic_compare_exchange_strong(&users, &(uint64_t){RUNNING}, 0))
        return false;
    if (!rq_runtime_loose_tasks())
        return true;
    rq_runtime_open();
    return false;
}

uint64_t rq_runtime_users(void)
{
    return atomic_load(&users) & ~RUNNING;
}

bool rq_runtime_has_open_users(void)
{
    return atomic_load(&open_users);
}

void rq_runtime_forget_users(void)
{
    rq_store_relaxed(&loose_from_outside, 0);
    rq_store_relaxed(&users, 0);
    rq_store_relaxed(&open_users, 0);
}

static _Atomic uint64_t cut_off[RQ_CUT_OFF_KINDS];

void rq_note_cut_off(enum rq_cut_off kind, uint64_t count)
{
    atomic_fetch_add(&cut_off[kind], count); /* pairs with rq_take_cut_off() */
}

uint64_t rq_take_cut_off(enum rq_cut_off kind)
{
    return atomic_exchange(&cut_off[kind], 0);
}
