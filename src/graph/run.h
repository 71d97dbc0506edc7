/* run.h - runs spawned tasks. */
#ifndef RQ_GRAPH_RUN_H
#define RQ_GRAPH_RUN_H

#include "graph/internal.h"
#include "os/cpu_context.h"

/* Whether the caller's stack is of the kind that @node asks for, with all the room that it asks. */
static inline bool rq_has_room_for(const struct rq_strand *strand, const struct rq_node *node)
{
    const struct rq_cpu_context *stack = strand->stack;
    size_t room = (size_t)((char *)__builtin_frame_address(0) - stack->bottom);
    size_t needed = node->stack_order ? (size_t)1 << node->stack_order : stack->size / 2;
    return !strand->is_fiber == !node->stack_order && room <= stack->size && room >= needed;
}

/* The function of a steal pool's two activations. */
struct rq_runnable *rq_steal_pool_activate(struct rq_runnable *runnable);

/* Wait for the children of a local @parent. */
void rq_join_local_parent(struct rq_node *parent);

#endif
