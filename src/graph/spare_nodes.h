/* spare_nodes.h - a few nodes that one worker's joins have ended, kept for its next spawns. */
#ifndef RQ_GRAPH_SPARE_NODES_H
#define RQ_GRAPH_SPARE_NODES_H

#include "graph/node.h"

struct rq_spare_nodes {
    size_t count;
    struct rq_node *nodes[15];
};

/* A plain node that has ended with no child left is as it was made, but for what each spawn sets.
 * ASan must see each node's lifetime. Return: whether @node is kept. */
static RQ_ALWAYS_INLINE bool rq_spare_nodes_keep(struct rq_spare_nodes *spares,
                                                 struct rq_node *node)
{
    if (RQ_ASAN || rq_unlikely(((uintptr_t)node->latch | node->access_count | node->has_annex |
                                node->family.outstanding) ||
                               spares->count == RQ_COUNT(spares->nodes)))
        return false;
    spares->nodes[spares->count++] = node;
    return true;
}

/* There must be one. */
static inline struct rq_node *rq_spare_nodes_take(struct rq_spare_nodes *spares)
{
    return spares->nodes[--spares->count];
}

static inline void rq_spare_nodes_free(struct rq_spare_nodes *spares)
{
    while (spares->count)
        rq_free(rq_spare_nodes_take(spares));
}

#endif
