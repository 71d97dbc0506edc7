/* access.h - orders nodes by the keys that they read and write. */
#ifndef RQ_GRAPH_ACCESS_H
#define RQ_GRAPH_ACCESS_H

#include "graph/internal.h"

#include <ringq/spawn.h>

/* Give a new node one access for each distinct key among @deps. */
void rq_accesses_fill(struct rq_node *node, const rq_dep *deps, size_t dep_count);

/* Queue @node for all its keys at once, and add those that it must wait for to .pending. Where
 * @parent, its spawner, holds a key, it queues only behind its siblings. *@waits_for_parent is set
 * if it writes a key that the parent only reads, and so cannot start before the parent has ended.
 * Return: whether .pending is then 0, or -ENOMEM with nothing changed. */
int rq_accesses_enter(struct rq_node *node, struct rq_node *parent, bool *waits_for_parent);

/* @node has ended. Those that can now start join @ready, the latest spawned first. Added to a
 * deque in that order they run in the order of spawning, which is that of their memory. */
void rq_accesses_leave(struct rq_node *node, struct rq_list *ready);

/* In a forked child. */
void rq_accesses_forget(void);

#endif
