/* slab.h - 64 KiB pieces of memory, and lock-free stacks of them, for alloc.c to cut blocks from.
 * A slab stays mapped for good, so a stale pointer to its descriptor can always be read. */
#ifndef RQ_BASE_SLAB_H
#define RQ_BASE_SLAB_H

#include "base/compiler.h"
#include "base/id_stack.h"

#define RQ_SLAB_BYTES ((uintptr_t)1 << 16)
#define RQ_SEGMENT_BYTES (64 * RQ_SLAB_BYTES)

/* A slab's address divided by its size; 0 is none. */
typedef uint32_t rq_slab_id;

/* A slab's descriptor. Slabs are mapped in aligned segments, whose first slab only holds the
 * descriptors of the others. So an address leads to its descriptor, and an unused slab can give all
 * its pages back. All fields but .below belong to alloc.c. */
struct rq_slab {
    RQ_OWN_LINE _Atomic uint64_t shared_list; /* its shared free list and its state */
    _Atomic rq_slab_id below;                 /* the next slab in its stack */
    uint32_t carved;                          /* bytes that its last owner had cut into blocks */
    uint16_t capacity;                        /* in blocks */
    uint8_t size_class;
};

static inline rq_slab_id rq_slab_id_of(const void *address)
{
    return (rq_slab_id)((uintptr_t)address / RQ_SLAB_BYTES);
}

static inline char *rq_slab_memory(rq_slab_id id)
{
    return (char *)(id * RQ_SLAB_BYTES); /* NOLINT(performance-no-int-to-ptr) */
}

static inline struct rq_slab *rq_slab(rq_slab_id id)
{
    rq_slab_id index = id % (RQ_SEGMENT_BYTES / RQ_SLAB_BYTES);
    return (struct rq_slab *)(void *)rq_slab_memory(id - index) + index;
}

void rq_slab_push(struct rq_id_stack *stack, rq_slab_id id);
rq_slab_id rq_slab_pop(struct rq_id_stack *stack);

/* With @will_fill, it gets all its pages at once. Return: an unused slab; 0 when out of memory. */
rq_slab_id rq_slab_get(bool will_fill);
void rq_slab_put(rq_slab_id id);

/* Give the pages of a few unused slabs back to the kernel. Return: whether more may be left. */
bool rq_slab_release_some(void);

#endif
