/* spawn.h - makes nodes. */
#ifndef RQ_GRAPH_SPAWN_H
#define RQ_GRAPH_SPAWN_H

#include "graph/internal.h"

/* As rq_spawn(), but as a child of @parent, which only the caller uses. */
int rq_spawn_under(struct rq_node *parent, rq_fn fn, void *arg);

#endif
