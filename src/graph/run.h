/* run.h - runs spawned tasks. */
#ifndef RQ_GRAPH_RUN_H
#define RQ_GRAPH_RUN_H

#include "graph/internal.h"

/* The function of a steal pool's two activations. */
struct rq_runnable *rq_steal_pool_activate(struct rq_runnable *runnable);

/* Wait for the children of a local @parent. Return: whether all ran, and none was dropped. */
bool rq_join_local_parent(struct rq_node *parent);

#endif
