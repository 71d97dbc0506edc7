/* slab.c - maps slabs, keeps the unused ones and gives their pages back. */
#include "base/slab.h"

#include <sys/mman.h>

enum {
    RELEASE_BATCH = 32
}; /* about half a millisecond */

static struct rq_slab_stack resident; /* unused, with pages */
static struct rq_slab_stack released; /* unused, without */

static uint64_t next_top(uint64_t top, rq_slab_id id)
{
    return ((top >> 32) + 1) << 32 | id;
}

void rq_slab_push(struct rq_slab_stack *stack, rq_slab_id id)
{
    uint64_t top = rq_peek(&stack->top);
    do { /* publishes the slab; pairs with rq_slab_pop() */
        rq_poke(&rq_slab(id)->below, (rq_slab_id)top);
    } while (!atomic_compare_exchange_weak(&stack->top, &top, next_top(top, id)));
}

rq_slab_id rq_slab_pop(struct rq_slab_stack *stack)
{
    uint64_t top = rq_acquire(&stack->top);
    while ((rq_slab_id)top) {
        rq_slab_id below = rq_peek(&rq_slab((rq_slab_id)top)->below);
        if (atomic_compare_exchange_weak(&stack->top, &top, next_top(top, below)))
            break;
    }
    return (rq_slab_id)top;
}

/* Return: one slab of a new segment; the others go on the stack. */
static rq_slab_id map_segment(void)
{
    char *area = mmap(NULL, 2 * RQ_SEGMENT_BYTES, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (area == MAP_FAILED)
        return 0;
    /* Keep the highest aligned part: mappings grow down, so segments then touch and merge. */
    size_t lead = RQ_SEGMENT_BYTES - (uintptr_t)area % RQ_SEGMENT_BYTES;
    char *segment = area + lead;
    munmap(area, lead);
    if (lead < RQ_SEGMENT_BYTES)
        munmap(segment + RQ_SEGMENT_BYTES, RQ_SEGMENT_BYTES - lead);
    madvise(segment, RQ_SEGMENT_BYTES, MADV_NOHUGEPAGE); /* or one block would keep 2 MiB */

    rq_slab_id first = rq_slab_id_of(segment) + 1;
    for (rq_slab_id id = rq_slab_id_of(segment + RQ_SEGMENT_BYTES - 1); id > first; id--)
        rq_slab_push(&released, id);
    return first;
}

rq_slab_id rq_slab_get(void)
{
    rq_slab_id id = rq_slab_pop(&resident);
    if (!id)
        id = rq_slab_pop(&released);
    return id ? id : map_segment();
}

void rq_slab_put(rq_slab_id id)
{
    rq_slab_push(&resident, id);
}

bool rq_slab_release_some(void)
{
    for (int i = 0; i < RELEASE_BATCH; i++) {
        rq_slab_id id = rq_slab_pop(&resident);
        if (!id)
            return false;
        madvise(rq_slab_memory(id), RQ_SLAB_BYTES, MADV_DONTNEED);
        rq_slab_push(&released, id);
    }
    return true;
}
