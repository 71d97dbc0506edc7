/* run.h - runs spawned tasks. */
#ifndef RQ_GRAPH_RUN_H
#define RQ_GRAPH_RUN_H

#include "graph/internal.h"

/* The function of a steal pool's two activations. */
struct rq_runnable *rq_steal_pool_activate(struct rq_runnable *runnable);

/* Wait for the children of @parent, which stands for the caller. */
int rq_join_children(struct rq_node *parent, uint64_t deadline);

#endif
