/* family.h - parents, and the ends of their children. */
#ifndef RQ_GRAPH_FAMILY_H
#define RQ_GRAPH_FAMILY_H

#include "graph/internal.h"

/* The node that stands as parent for the calling thread, or for a task that was not spawned.
 * Return: NULL if it has none and @create is false, or when out of memory. */
struct rq_node *rq_implicit_parent(struct rq_strand *strand, bool create);

/* Return: a node that only serves as a parent, or NULL when out of memory. */
struct rq_node *rq_bare_parent_new(void);

/* @count of @parent's children have ended, and it did not run them itself. */
void rq_family_credit(struct rq_node *parent, size_t count);

/* The parent's wait for such children. Return: as rq_wait_sleep(). */
int rq_family_wait(struct rq_node *parent, uint64_t deadline);

void rq_family_leave_children(struct rq_node *parent);

/* @parent and all its children have ended. */
void rq_family_finish(struct rq_node *parent);

/* @parent has ended. Its memory goes once its children have too. */
static inline void rq_family_end(struct rq_node *parent)
{
    if (rq_unlikely(parent->family.outstanding))
        rq_family_leave_children(parent);
    else if (rq_unlikely(parent->family.counts_in_scope))
        rq_family_finish(parent);
    else
        rq_node_release(parent);
}

/* In a forked child. */
void rq_family_forget(void);

#endif
