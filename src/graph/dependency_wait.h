/* dependency_wait.h - holds a node back until the tasks that it depends on, and its delay, have
 * ended. */
#ifndef RQ_GRAPH_DEPENDENCY_WAIT_H
#define RQ_GRAPH_DEPENDENCY_WAIT_H

#include "graph/node.h"

#include <ringq/spawn.h>

/* Fill in the annex of a new node, of whose dependences @tasks are unfinished handles. It counts
 * those and the delay in .pending, and the caller too, who ends with rq_node_unblock(). */
void rq_holdback_prepare(struct rq_node *node, const rq_spawn_opts *opts, uint32_t tasks);

/* Once nothing can make the spawn fail. */
void rq_holdback_begin(struct rq_node *node, const rq_spawn_opts *opts, uint32_t tasks);

/* A shutdown is dropping tasks: end the delays of spawned ones. */
void rq_spawn_hasten_delays(void);

#endif
