/* run.h - runs spawned tasks. */
#ifndef RQ_GRAPH_RUN_H
#define RQ_GRAPH_RUN_H

#include "graph/node.h"

/* A crew's two calls. */
struct rq_runnable *rq_answer_crew_turn(struct rq_runnable *runnable, struct rq_worker *worker);
struct rq_runnable *rq_answer_crew_helper(struct rq_runnable *runnable, struct rq_worker *worker);

/* Wait for @parent's children; it stands for the caller, which is on @worker or NULL. */
int rq_join_children(struct rq_node *parent, struct rq_worker *worker, uint64_t deadline);

#endif
