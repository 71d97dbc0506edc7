/* family.h - parents, and the ends of their children. */
#ifndef RQ_GRAPH_FAMILY_H
#define RQ_GRAPH_FAMILY_H

#include "graph/internal.h"

/* The node that stands as parent for the calling thread, or for a task that was not spawned.
 * Return: NULL if it has none and @create is false, or when out of memory. */
struct rq_node *rq_implicit_parent(struct rq_strand *strand, bool create);

/* @count of @parent's children have ended, and it did not run them itself. */
void rq_family_credit(struct rq_node *parent, size_t count);

/* The parent's wait for such children. Return: as rq_wait_sleep(). */
int rq_family_wait(struct rq_node *parent, uint64_t deadline);

/* @child is in another scope than its parent, which is the caller. */
void rq_family_add_outsider(struct rq_node *child);

void rq_family_end_slowly(struct rq_node *parent);

/* @parent has ended. Its memory goes once its children have too. */
static inline void rq_family_end(struct rq_node *parent)
{
    const struct rq_family *family = &parent->family;
    if (rq_unlikely(family->outstanding || family->counts_in_scope || family->is_outsider))
        rq_family_end_slowly(parent);
    else
        rq_node_release(parent);
}

/* In a forked child. */
void rq_family_forget(void);

bool rq_family_has_ended(struct rq_node *parent);

#endif
