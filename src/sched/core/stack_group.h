/* stack_group.h - stacks of one size that are mapped together, and where each one's fiber lies. */
#ifndef RQ_SCHED_CORE_STACK_GROUP_H
#define RQ_SCHED_CORE_STACK_GROUP_H

#include "os/stack.h"
#include "sched/core/internal.h"

enum {
    STACK_COLOURS = 8 /* more would push more stacks into a second page */
};

/* The struct is kept until the runtime stops, so that the supervisor can walk the groups. */
struct stack_group {
    struct stack_group *older; /* constant, as are the next two */
    struct class *cls;
    uint8_t order, count;
    bool is_out;               /* under the pool's lock: one thread owns all but .free */
    uint32_t free;             /* likewise; a bit for each stack */
    struct rq_link link;       /* likewise; in .with_room while it is in the pool and has room */
    struct rq_stack_area area; /* for whoever has it out, as is the next */
    uint32_t guarded;
    _Atomic uint32_t ready; /* publishes the stacks that hold a fiber; only the supervisor clears */
};

/* The guard's width is a multiple of the page size, and so must the stride be. */
static inline size_t stride_of(const struct stack_group *group)
{
    return RQ_GUARD_BYTES + rq_max((size_t)1 << group->order, RQ_GUARD_BYTES);
}

static inline char *bottom_at(const struct stack_group *group, unsigned index)
{
    return group->area.base + index * stride_of(group) + RQ_GUARD_BYTES;
}

/* Stacks begin at different places in their pages, or they would all share a few cache sets. */
static inline struct fiber *fiber_at(const struct stack_group *group, unsigned index)
{
    char *top =
        group->area.base + (index + 1) * stride_of(group) - (size_t)(index % STACK_COLOURS) * 64;
    return (struct fiber *)(void *)top - 1;
}

#endif
