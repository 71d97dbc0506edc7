/* heap.c - a pairing heap: a tree in which no child is earlier than its parent.
 *
 * It sorts only as much as it must. Most timeouts are cancelled before they come near the root, and
 * then both adding and removing them take constant time. */
#include "base/heap.h"

#include "base/assert.h"

static inline bool is_before(const struct rq_heap_node *a, const struct rq_heap_node *b)
{
    return rq_likely(a->time != b->time) ? a->time < b->time : a->order < b->order;
}

static inline void set_next(struct rq_heap_node *node, struct rq_heap_node *next)
{
    node->next = next;
    if (next)
        next->prev = node;
}

static inline void adopt(struct rq_heap_node *parent, struct rq_heap_node *child)
{
    set_next(child, parent->child);
    child->prev = parent;
    parent->child = child;
}

/* Make one tree of two. Return: its root, whose own links are for the caller to set. */
static inline struct rq_heap_node *meld(struct rq_heap_node *a, struct rq_heap_node *b)
{
    struct rq_heap_node *first = is_before(b, a) ? b : a;
    adopt(first, first == a ? b : a);
    return first;
}

/* The same for a row of siblings: in pairs, and then the pairs from last to first. */
static struct rq_heap_node *meld_all(struct rq_heap_node *node)
{
    struct rq_heap_node *pairs = NULL;
    for (struct rq_heap_node *rest; node; node = rest) {
        rest = node->next ? node->next->next : NULL;
        node = node->next ? meld(node, node->next) : node;
        node->next = pairs;
        pairs = node;
    }
    for (struct rq_heap_node *rest; pairs; pairs = rest) {
        rest = pairs->next;
        node = node ? meld(node, pairs) : pairs;
    }
    return node;
}

static inline void set_root(struct rq_heap *heap, struct rq_heap_node *root)
{
    heap->root = root;
    if (root) {
        root->next = NULL;
        root->prev = root;
    }
}

/* Removing the root melds all its children, so a million of them would be a long pause. Melding as
 * a binary counter carries keeps their number logarithmic, and touches only recent nodes. */
static inline void add_to_root(struct rq_heap *heap, struct rq_heap_node *node)
{
    struct rq_heap_node *root = heap->root;
    for (size_t count = ++heap->added_to_root; count % 2 == 0 && root->child; count /= 2) {
        struct rq_heap_node *first = root->child;
        root->child = first->next;
        node = meld(first, node);
    }
    adopt(root, node);
}

void rq_heap_add(struct rq_heap *heap, struct rq_heap_node *node)
{
    rq_assert(!rq_heap_has(node));
    node->child = NULL;
    /* Timeouts of one length come in order. They form a chain, which needs no sorting at all. */
    if (heap->latest && !is_before(node, heap->latest))
        adopt(heap->latest, node);
    else if (heap->root && !is_before(node, heap->root))
        add_to_root(heap, node);
    else
        set_root(heap, heap->root ? meld(heap->root, node) : node);
    heap->latest = node;
}

void rq_heap_remove(struct rq_heap *heap, struct rq_heap_node *node)
{
    rq_assert(rq_heap_has(node));
    struct rq_heap_node *prev = node->prev, *heir = meld_all(node->child);
    if (node == heap->root) {
        set_root(heap, heir);
    } else {
        if (heir)
            set_next(heir, node->next);
        else
            heir = node->next;
        *(prev->child == node ? &prev->child : &prev->next) = heir;
        if (heir)
            heir->prev = prev;
    }
    if (heap->latest == node)
        heap->latest = NULL;
    node->prev = NULL;
}

struct rq_heap_node *rq_heap_walk(struct rq_heap_node *node)
{
    if (node->child)
        return node->child;
    while (!node->next && node->prev != node) {
        while (node->prev->child != node)
            node = node->prev;
        node = node->prev;
    }
    return node->next;
}
