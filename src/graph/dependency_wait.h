/* dependency_wait.h - holds a node back until the tasks that it depends on, and its delay, have
 * ended. */
#ifndef RQ_GRAPH_DEPENDENCY_WAIT_H
#define RQ_GRAPH_DEPENDENCY_WAIT_H

#include "graph/internal.h"

#include <ringq/spawn.h>

/* Fill in the extension of a new node, of whose dependences @tasks are unfinished handles. It
 * counts those and the delay in .pending, and the caller too, who ends with rq_node_unblock(). */
void rq_dependency_wait_prepare(struct rq_node *node, const rq_spawn_opts *opts, uint32_t tasks);

/* The function of a delay's alarm. */
struct rq_runnable *rq_end_delay(struct rq_runnable *runnable);

/* Once nothing can make the spawn fail. */
void rq_dependency_wait_begin(struct rq_node *node, const rq_spawn_opts *opts, uint32_t tasks);

#endif
