/* heap.c - a four-way heap in an array: half as deep as a binary one, with siblings adjacent. */
#include "base/heap.h"

#include <ringq/memory.h>
#include <string.h>

enum {
    WAYS = 4,
    FIRST_CAPACITY = 4,
    GROWTH = 4,
    SPARSE = 64
};

static inline bool is_before(struct rq_heap_entry a, struct rq_heap_entry b)
{
    return rq_likely(a.time != b.time) ? a.time < b.time : a.node->order < b.node->order;
}

static inline void put(struct rq_heap *heap, size_t index, struct rq_heap_entry entry)
{
    heap->entries[index] = entry;
    entry.node->place = index + 1;
}

/* Fill the hole at @index with @entry, moving the hole up or down as far as needed. */
static void sift(struct rq_heap *heap, size_t index, struct rq_heap_entry entry)
{
    const struct rq_heap_entry *entries = heap->entries;
    for (; index > 0 && is_before(entry, entries[(index - 1) / WAYS]); index = (index - 1) / WAYS)
        put(heap, index, entries[(index - 1) / WAYS]);
    for (size_t first; (first = index * WAYS + 1) < heap->count;) {
        size_t best = first;
        for (size_t child = first + 1; child < rq_min(first + WAYS, heap->count); child++)
            if (is_before(entries[child], entries[best]))
                best = child;
        if (!is_before(entries[best], entry))
            break;
        put(heap, index, entries[best]);
        index = best;
    }
    put(heap, index, entry);
}

static RQ_NOINLINE int resize(struct rq_heap *heap, size_t capacity)
{
    struct rq_heap_entry *entries = rq_alloc(capacity * sizeof *entries);
    if (!entries)
        return -ENOMEM;
    if (heap->count)
        memcpy(entries, heap->entries, heap->count * sizeof *entries);
    rq_free(heap->entries);
    heap->entries = entries;
    heap->capacity = capacity;
    return 0;
}

int rq_heap_reserve(struct rq_heap *heap)
{
    if (heap->count + heap->reserved == heap->capacity &&
        resize(heap, heap->capacity ? heap->capacity * GROWTH : FIRST_CAPACITY))
        return -ENOMEM;
    heap->reserved++;
    return 0;
}

void rq_heap_add_reserved(struct rq_heap *heap, struct rq_heap_node *node, uint64_t time)
{
    heap->reserved--;
    sift(heap, heap->count++, (struct rq_heap_entry){time, node});
}

int rq_heap_add(struct rq_heap *heap, struct rq_heap_node *node, uint64_t time)
{
    if (rq_heap_reserve(heap))
        return -ENOMEM;
    rq_heap_add_reserved(heap, node, time);
    return 0;
}

static inline void trim(struct rq_heap *heap)
{
    size_t needed = heap->count + heap->reserved;
    if (!needed) {
        rq_free(heap->entries);
        *heap = (struct rq_heap){0};
    } else if (needed < heap->capacity / SPARSE) {
        (void)resize(heap, needed * GROWTH); /* on failure it just stays large */
    }
}

void rq_heap_unreserve(struct rq_heap *heap)
{
    heap->reserved--;
    trim(heap);
}

void rq_heap_move(struct rq_heap *heap, struct rq_heap_node *node, uint64_t time)
{
    sift(heap, node->place - 1, (struct rq_heap_entry){time, node});
}

void rq_heap_remove(struct rq_heap *heap, struct rq_heap_node *node)
{
    size_t index = node->place - 1;
    node->place = 0;
    if (index < --heap->count)
        sift(heap, index, heap->entries[heap->count]);
    trim(heap);
}
