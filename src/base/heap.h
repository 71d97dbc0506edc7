/* heap.h - things ordered by time, earliest first. It never allocates, and zero is empty. */
#ifndef RQ_BASE_HEAP_H
#define RQ_BASE_HEAP_H

#include "base/clock.h"
#include "base/compiler.h"

struct rq_heap_node {
    struct rq_heap_node *child, *next; /* its first child, and its next sibling */
    struct rq_heap_node *prev; /* the sibling before it, else its parent; NULL outside a heap */
    uint64_t time, order; /* the owner sets these first; of equal times, the lower order wins */
};

struct rq_heap {
    struct rq_heap_node *root, *latest;
    size_t added_to_root;
};

static inline uint64_t rq_heap_earliest(const struct rq_heap *heap)
{
    return heap->root ? heap->root->time : RQ_FOREVER;
}

static inline bool rq_heap_has(const struct rq_heap_node *node)
{
    return node->prev != NULL;
}

void rq_heap_add(struct rq_heap *heap, struct rq_heap_node *node);
void rq_heap_remove(struct rq_heap *heap, struct rq_heap_node *node);

/* Walks an unchanging heap from its root, parents before children. Return: NULL after the last. */
struct rq_heap_node *rq_heap_walk(struct rq_heap_node *node);

#endif
