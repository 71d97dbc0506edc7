/* slab.c - maps slabs, keeps the unused ones and gives their pages back. */
#include "base/slab.h"

#include <sys/mman.h>

/* Releasing this many slabs takes about half a millisecond. */
enum {
    RELEASE_BATCH = 32
};

static struct rq_id_stack resident; /* unused slabs that still have their pages */
static struct rq_id_stack released; /* unused slabs that have none */

static _Atomic uint32_t *link_of(rq_slab_id id)
{
    return &rq_slab(id)->below;
}

void rq_slab_push(struct rq_id_stack *stack, rq_slab_id id)
{
    rq_id_stack_push(stack, link_of, id);
}

rq_slab_id rq_slab_pop(struct rq_id_stack *stack)
{
    return rq_id_stack_pop(stack, link_of);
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
    /* With huge pages, a single live block would keep 2 MiB resident. */
    madvise(segment, RQ_SEGMENT_BYTES, MADV_NOHUGEPAGE);

    rq_slab_id first = rq_slab_id_of(segment) + 1;
    for (rq_slab_id id = rq_slab_id_of(segment + RQ_SEGMENT_BYTES - 1); id > first; id--)
        rq_slab_push(&released, id);
    return first;
}

rq_slab_id rq_slab_get(bool will_fill)
{
    rq_slab_id id = rq_slab_pop(&resident);
    if (id)
        return id;
    if (!(id = rq_slab_pop(&released)))
        id = map_segment();
    /* One call is a sixth cheaper than a fault for each page. If it fails, the pages fault in. */
    if (id && will_fill)
        madvise(rq_slab_memory(id), RQ_SLAB_BYTES, MADV_POPULATE_WRITE);
    return id;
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
