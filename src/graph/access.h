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

/* A search's nodes. Those that do not fit are left out. */
struct rq_dependents {
    size_t count;
    struct rq_node *nodes[64];
};

void rq_dependents_add(struct rq_dependents *found, struct rq_node *node);

/* These two are the supervisor's, for a node that cannot end meanwhile; see owed.c. */
void rq_accesses_find_dependents(struct rq_node *node, struct rq_dependents *found);
rq_qos rq_accesses_owed(const struct rq_node *node);

#endif
