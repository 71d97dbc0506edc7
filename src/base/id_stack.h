/* id_stack.h - a lock-free stack of non-zero 32-bit ids, linked through the things they name. */
#ifndef RQ_BASE_ID_STACK_H
#define RQ_BASE_ID_STACK_H

#include "base/compiler.h"

#include <stdint.h>

struct rq_id_stack {
    _Atomic uint64_t top; /* an id in the low half; above it a count of changes, against ABA */
};

/* Return: the link of @id. It must stay readable after another thread has popped that id. */
typedef _Atomic uint32_t *rq_id_link(uint32_t id);

static inline uint64_t rq_id_stack_next_top(uint64_t top, uint32_t id)
{
    return ((top >> 32) + 1) << 32 | id;
}

static inline void rq_id_stack_push(struct rq_id_stack *stack, rq_id_link *link_of, uint32_t id)
{
    uint64_t top = rq_load_relaxed(&stack->top);
    do { /* publishes what the id names; pairs with rq_id_stack_pop() */
        rq_store_relaxed(link_of(id), (uint32_t)top);
    } while (!atomic_compare_exchange_weak(&stack->top, &top, rq_id_stack_next_top(top, id)));
}

/* Return: 0 if it is empty. */
static inline uint32_t rq_id_stack_pop(struct rq_id_stack *stack, rq_id_link *link_of)
{
    uint64_t top = rq_load_acquire(&stack->top); /* pairs with rq_id_stack_push() */
    while ((uint32_t)top) {
        uint32_t below = rq_load_relaxed(link_of((uint32_t)top));
        if (atomic_compare_exchange_weak(&stack->top, &top, rq_id_stack_next_top(top, below)))
            break;
    }
    return (uint32_t)top;
}

#endif
