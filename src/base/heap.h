/* heap.h - things ordered by time, earliest first, any of which can be removed. Zero is empty. */
#ifndef RQ_BASE_HEAP_H
#define RQ_BASE_HEAP_H

#include "base/clock.h"
#include "base/compiler.h"

struct rq_heap_node {
    uint64_t order; /* of equal times, the lower comes first; the owner sets it */
    size_t place;   /* its index plus one, or 0 outside a heap */
};

struct rq_heap_entry {
    uint64_t time; /* here and not in the node, so that sifting reads only the array */
    struct rq_heap_node *node;
};

struct rq_heap {
    struct rq_heap_entry *entries;
    size_t count, capacity;
    size_t reserved; /* room that is kept for nodes yet to come */
};

static inline uint64_t rq_heap_earliest(const struct rq_heap *heap)
{
    return heap->count ? heap->entries[0].time : RQ_FOREVER;
}

/* Return: 0 or -ENOMEM. */
int rq_heap_add(struct rq_heap *heap, struct rq_heap_node *node, uint64_t time);

/* Keep room for one more node, so that adding it later cannot fail. Return: 0 or -ENOMEM. */
int rq_heap_reserve(struct rq_heap *heap);
void rq_heap_add_reserved(struct rq_heap *heap, struct rq_heap_node *node, uint64_t time);
void rq_heap_unreserve(struct rq_heap *heap);

/* Give a node that is in the heap another time. */
void rq_heap_move(struct rq_heap *heap, struct rq_heap_node *node, uint64_t time);

/* An empty heap with no room reserved holds no memory. */
void rq_heap_remove(struct rq_heap *heap, struct rq_heap_node *node);

#endif
