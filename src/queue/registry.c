/* registry.c - a table of queues whose entries never move, with a lock-free stack of vacant ones.
 */
#include "queue/registry.h"

#include "queue/tally.h"

#include <sys/mman.h>

/* Segment n has the places from 2^n up to 2^(n+1), so the table grows without being copied. */
enum {
    FIRST_SEGMENT = 8,
    SEGMENTS = 31,
    FIRST_PLACE = 1 << FIRST_SEGMENT
};

struct entry {
    rq_queue *queue;
    atomic_uint holds; /* the queue's own and one for each visit; above 0 it publishes .queue */
    atomic_uint below; /* in the stack */
};

static _Atomic(struct entry *) segments[SEGMENTS]; /* each is mapped before .used passes into it */
static atomic_uint used = FIRST_PLACE;
static _Atomic uint64_t vacant; /* a place, under a count of changes that unmasks a reused one */

static unsigned segment_of(uint32_t place)
{
    return 31 - (unsigned)__builtin_clz(place);
}

static struct entry *entry_at(uint32_t place)
{
    unsigned segment = segment_of(place);
    return atomic_load(&segments[segment]) + (place - (UINT32_C(1) << segment));
}

static bool map_segment(unsigned segment)
{
    if (segment == SEGMENTS)
        return false;
    if (atomic_load(&segments[segment]))
        return true;
    size_t bytes = sizeof(struct entry) << segment;
    void *entries = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (entries == MAP_FAILED)
        return false;
    if (!atomic_compare_exchange_strong(&segments[segment], &(struct entry *){NULL}, entries))
        munmap(entries, bytes);
    return true;
}

static uint64_t with_top(uint64_t stack, uint32_t place)
{
    return ((stack >> 32) + 1) << 32 | place;
}

uint32_t rq_registry_reserve(void)
{
    uint64_t stack = atomic_load(&vacant); /* pairs with rq_registry_unreserve() */
    for (uint32_t top; (top = (uint32_t)stack);)
        if (atomic_compare_exchange_weak(&vacant, &stack,
                                         with_top(stack, rq_peek(&entry_at(top)->below))))
            return top;
    for (unsigned place = atomic_load(&used); map_segment(segment_of(place));)
        if (atomic_compare_exchange_weak(&used, &place, place + 1))
            return place;
    return 0;
}

void rq_registry_unreserve(uint32_t place)
{
    uint64_t stack = atomic_load(&vacant);
    do {
        rq_poke(&entry_at(place)->below, (uint32_t)stack);
    } while (!atomic_compare_exchange_weak(&vacant, &stack, with_top(stack, place)));
}

void rq_registry_enter(rq_queue *queue)
{
    struct entry *entry = entry_at(queue->place);
    entry->queue = queue;
    atomic_store(&entry->holds, 1);
}

void rq_registry_leave(rq_queue *queue)
{
    if (atomic_fetch_sub(&entry_at(queue->place)->holds, 1) > 1) /* pairs with itself */
        return;
    rq_registry_unreserve(queue->place);
    rq_tally_retire(queue);
    rq_queue_let_go(queue);
}

static rq_queue *hold(struct entry *entry)
{
    for (unsigned holds = atomic_load(&entry->holds); holds;)
        if (atomic_compare_exchange_weak(&entry->holds, &holds, holds + 1))
            return entry->queue;
    return NULL;
}

int rq_registry_each(int (*visit)(rq_queue *queue, void *context), void *context)
{
    int result = 0;
    for (uint32_t place = FIRST_PLACE, end = atomic_load(&used); !result && place < end; place++) {
        rq_queue *queue = hold(entry_at(place));
        if (!queue)
            continue;
        if (queue->tail.generation == rq_runtime.generation) /* else a forking parent's */
            result = visit(queue, context);
        rq_registry_leave(queue);
    }
    return result;
}
