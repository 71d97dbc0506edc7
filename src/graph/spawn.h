/* spawn.h - makes nodes. */
#ifndef RQ_GRAPH_SPAWN_H
#define RQ_GRAPH_SPAWN_H

#include "graph/internal.h"

/* A local parent lives on the caller's stack, until rq_join_local_parent() has returned. */
static inline void rq_local_parent_init(struct rq_node *parent)
{
    parent->family = (struct rq_family){.outstanding = 0};
    parent->scope = NULL;
}

/* As rq_spawn(), but as a child of a local @parent, and as a part of the caller's own work. */
int rq_spawn_under(struct rq_node *parent, rq_fn fn, void *arg);

#endif
