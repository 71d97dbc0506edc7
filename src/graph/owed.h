/* owed.h - which class waits for a spawned task. Both calls run on the supervisor's thread. */
#ifndef RQ_GRAPH_OWED_H
#define RQ_GRAPH_OWED_H

#include <ringq/types.h>

struct rq_node;

/* @node is ready or running, and cannot end meanwhile. Return: the best class that waits for it,
 * directly or through the tasks that depend on it; or 0. */
rq_qos rq_class_owed_to(struct rq_node *node);

/* Send each ready node to the class that it is owed, if that is better. None is above @best. */
void rq_raise_ready_nodes(rq_qos best);

#endif
