/* fiber_state.h - fibers, and a class's pool of them. */
#ifndef RQ_SCHED_FIBER_STATE_H
#define RQ_SCHED_FIBER_STATE_H

#include "base/heap.h"
#include "base/list.h"
#include "base/lock.h"
#include "os/cpu_context.h"
#include "os/stack.h"
#include "sched/runnable.h"
#include "sched/watch.h"

/* A fiber's wait. Whoever ends one that is ASLEEP or STUCK pushes the fiber; if it is ended while
 * still BEGUN, the worker finds out after leaving the fiber's stack, and goes straight back.
 *
 *   BEGUN --the worker, once off the stack--> ASLEEP, or STUCK if only another task can end it
 *     +------------------+--------------------> PICKED, TIMED_OUT or GIVEN_UP */
enum rq_wait_state {
    RQ_WAIT_BEGUN,
    RQ_WAIT_ASLEEP,
    RQ_WAIT_STUCK,
    RQ_WAIT_PICKED,
    RQ_WAIT_TIMED_OUT,
    RQ_WAIT_GIVEN_UP
};

/* Return: whether the caller must push the fiber. A wait that has already ended is left alone. */
static inline bool rq_wait_expire(atomic_uint *wait)
{
    unsigned state = atomic_load(wait); /* pairs with the worker's exchange in fiber.c */
    while (state < RQ_WAIT_PICKED &&
           !atomic_compare_exchange_weak(wait, &state, RQ_WAIT_TIMED_OUT)) {
    }
    return state == RQ_WAIT_ASLEEP;
}

struct rq_alarm {
    struct rq_heap_node node;
    struct rq_runnable *runnable; /* pushed when the time has come */
    struct rq_chain sharers;      /* if it is shared: what to push in place of .runnable */
    atomic_uint *wait;            /* or NULL; if set, only when the timer is what ends that wait */
    const void *ahead;            /* hint: the runnable of a sharer that will run soon after */
};

struct rq_fiber_pool;
struct rq_opening;
struct rq_stack_group;

/* It lies at the top of its own stack, and belongs to one class's pool. */
struct rq_fiber {
    struct rq_runnable resume;
    atomic_uint wait;
    uint8_t order; /* its stack has 2^order bytes */
    uint8_t qos;
    uint8_t leaves_as;          /* what the worker is to do once off the stack */
    struct rq_opening *opening; /* likewise */
    struct rq_cpu_context context;
    _Atomic(struct rq_worker *) worker; /* where it runs, or last ran */
    struct rq_alarm timer;
    uint64_t wakes_at;            /* of a sleep */
    _Atomic uint64_t rests_until; /* it is off its stack until then; pairs with backtrace.c */
    struct rq_watch watch;
    struct rq_stack_group *group;
    unsigned prompt_transfers; /* that did not have to wait */
};

enum {
    RQ_STACK_ORDERS = 31,
    RQ_SPARE_FIBERS = RQ_TUNED(4, 1)
};

/* Stacks of one size in one mapping. The struct is kept for good, so the supervisor can walk them.
 */
struct rq_stack_group {
    struct rq_stack_group *older; /* constant */
    struct rq_fiber_pool *pool;   /* constant */
    struct rq_link link;          /* in .with_room, unless .free is 0; under the pool's lock */
    struct rq_stack_area area;    /* likewise; only the supervisor unmaps it */
    uint32_t free, guarded;       /* likewise; a bit for each stack */
    _Atomic uint32_t warm; /* publishes stacks that hold a fiber; only the supervisor clears */
    _Atomic uint64_t due;  /* no watch of its fibers is due before this */
    uint8_t order, count;  /* constant */
};

struct rq_fiber_pool {
    struct rq_lock lock; /* for the class's workers; the supervisor only tries it */
    struct rq_list with_room[RQ_STACK_ORDERS];
    struct rq_chain stackless; /* runnables that wait for a stack */
    bool is_growing;           /* the latest stack to be taken was the last of its group */
    _Atomic(struct rq_stack_group *) newest; /* the release pairs with rq_each_stack_group() */
    atomic_bool is_short;                    /* hint: .stackless has some */
    atomic_bool has_surplus;                 /* hint: there are stacks to give back */
    atomic_bool retry_is_out;
    struct rq_runnable retry;
    _Atomic uint64_t due;       /* the earliest of the groups' */
    uint64_t limit_scanned_for; /* the supervisor's, as are the rest */
    uint64_t sweep_at, short_since, retry_at;
    struct rq_stack_group *sweeping;
    const struct rq_fiber *last_given_up; /* only compared: it may be gone */
};

#define rq_each_stack_group(group, pool) /* NOLINTNEXTLINE(bugprone-macro-parentheses) */ \
    for (struct rq_stack_group *group = rq_load_acquire(&(pool)->newest); (group);        \
         (group) = (group)->older)

static inline size_t rq_stack_stride(const struct rq_stack_group *group)
{
    /* The guard's width is a multiple of the page size, and so must the stride be. */
    return RQ_GUARD_BYTES + rq_max((size_t)1 << group->order, RQ_GUARD_BYTES);
}

/* Stacks begin at different places in their pages, or they would all share a few cache sets. */
static inline struct rq_fiber *rq_fiber_at(const struct rq_stack_group *group, unsigned index)
{
    char *top = group->area.base + (index + 1) * rq_stack_stride(group) - (size_t)index * 64;
    return (struct rq_fiber *)(void *)top - 1;
}

/* NOLINTBEGIN(bugprone-macro-parentheses) */
/* For the supervisor: every fiber whose stack is mapped, idle ones too. */
#define rq_each_fiber(fiber, pool)                                                             \
    rq_each_stack_group (group_, pool)                                                         \
        for (uint32_t bits_ = rq_load_acquire(&group_->warm); bits_; bits_ &= bits_ - 1)       \
            for (struct rq_fiber *fiber = rq_fiber_at(group_, (unsigned)__builtin_ctz(bits_)); \
                 fiber; fiber = NULL)
/* NOLINTEND(bugprone-macro-parentheses) */

#endif
