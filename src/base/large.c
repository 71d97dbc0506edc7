/* large.c - gives each large block a mapping of its own, and keeps freed ones for reuse.
 *
 * Mapping, faulting in and unmapping a block costs a hundred times more than reusing one. Sizes are
 * rounded up to a power of two, and up to KEPT_BYTES of each size wait in an array of slots. A slot
 * changes hands in one atomic instruction, so nobody waits for a preempted thread. */
#include "base/large.h"

#include "base/slab.h"

#include <sys/mman.h>

#define KEPT_BYTES ((size_t)32 << 20)

struct mapping {
    size_t size; /* of the block that follows */
};

/* A size of which N blocks make KEPT_BYTES has the slots from N up to 2N. The exchange that fills a
 * slot publishes the block's last use, and pairs with the one in take(). */
static _Atomic(struct mapping *) slots[KEPT_BYTES / RQ_SLAB_BYTES];

static size_t slot_count(size_t power_of_two)
{
    return power_of_two > KEPT_BYTES ? 0 : KEPT_BYTES >> __builtin_ctzl(power_of_two);
}

static struct mapping *take(size_t slot)
{
    return rq_load_relaxed(&slots[slot]) ? atomic_exchange(&slots[slot], NULL) : NULL;
}

static struct mapping *map(size_t size)
{
    struct mapping *mapping = mmap(NULL, RQ_LARGE_OFFSET + size, PROT_READ | PROT_WRITE,
                                   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapping == MAP_FAILED)
        return NULL;
    mapping->size = size;
    return mapping;
}

static void unmap(struct mapping *mapping)
{
    if (mapping)
        munmap(mapping, RQ_LARGE_OFFSET + mapping->size);
}

void *rq_large_alloc(size_t size)
{
    if (size > SIZE_MAX / 2)
        return NULL;
    if (size <= KEPT_BYTES)
        size = (size_t)2 << (63 - __builtin_clzl(size - 1));
    struct mapping *mapping = NULL;
    for (size_t count = slot_count(size), i = 0; i < count && !mapping; i++)
        mapping = take(count + i);
    if (!mapping && !(mapping = map(size))) {
        rq_large_release();
        mapping = map(size);
    }
    return mapping ? (char *)mapping + RQ_LARGE_OFFSET : NULL;
}

bool rq_large_free(void *block)
{
    struct mapping *mapping = (void *)((char *)block - RQ_LARGE_OFFSET);
    for (size_t count = slot_count(mapping->size), i = 0; i < count; i++) {
        struct mapping *empty = NULL;
        if (!rq_load_relaxed(&slots[count + i]) &&
            atomic_compare_exchange_strong(&slots[count + i], &empty, mapping))
            return true;
    }
    unmap(mapping);
    return false;
}

void rq_large_release(void)
{
    for (size_t slot = 0; slot < RQ_COUNT(slots); slot++)
        unmap(take(slot));
}
