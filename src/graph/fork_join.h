/* fork_join.h - the second calls that a task's forks have kept back. */
#ifndef RQ_GRAPH_FORK_JOIN_H
#define RQ_GRAPH_FORK_JOIN_H

#include "graph/internal.h"

/* Spawn those of the calling task, whose innermost context is @context. */
void rq_spawn_noted_forks(struct rq_context *context);

#endif
