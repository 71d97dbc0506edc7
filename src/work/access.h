/* access.h - orders nodes by the keys that they read and write. */
#ifndef RQ_WORK_ACCESS_H
#define RQ_WORK_ACCESS_H

#include "work/node.h"

/* Sort a new node's accesses, merge those with one key, and lower .access_count to match. */
void rq_accesses_normalize(struct rq_node *node);

/* Put @node in line for all its keys at once, within the turns of @parent, its spawner, and add
 * those that it must wait for to .pending. *@waits_for_parent tells if one is the parent's.
 * Return: whether .pending is then 0, or -ENOMEM with nothing changed. */
int rq_accesses_enter(struct rq_node *node, struct rq_node *parent, bool *waits_for_parent);

/* @node has ended. Those that can now start join @ready. */
void rq_accesses_leave(struct rq_node *node, struct rq_list *ready);

/* In a forked child. */
void rq_accesses_forget(void);

#endif
