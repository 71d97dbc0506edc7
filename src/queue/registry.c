/* registry.c - a table of queues whose entries never move, and a lock-free stack of free ones. */
#include "queue/registry.h"

#include "base/id_stack.h"
#include "queue/counters.h"
#include "queue/member.h"

#include <sys/mman.h>

static _Atomic(struct registry_entry *)
    segments[SEGMENTS]; /* each is mapped before .used passes into it */
static atomic_uint used = FIRST_PLACE;
static struct rq_id_stack vacant;

static unsigned segment_of(uint32_t place)
{
    return 31 - (unsigned)__builtin_clz(place);
}

static struct registry_entry *entry_at(uint32_t place)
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
    size_t bytes = sizeof(struct registry_entry) << segment;
    void *entries = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (entries == MAP_FAILED)
        return false;
    if (!atomic_compare_exchange_strong(&segments[segment], &(struct registry_entry *){NULL},
                                        entries))
        munmap(entries, bytes);
    return true;
}

static _Atomic uint32_t *link_of(uint32_t place)
{
    return &entry_at(place)->below;
}

uint32_t rq_registry_reserve(void)
{
    uint32_t reused = rq_id_stack_pop(&vacant, link_of);
    if (reused)
        return reused;
    for (unsigned place = atomic_load(&used); map_segment(segment_of(place));)
        if (atomic_compare_exchange_weak(&used, &place, place + 1))
            return place;
    return 0;
}

void rq_registry_unreserve(uint32_t place)
{
    rq_id_stack_push(&vacant, link_of, place);
}

/* Return: its parent, whose reference it had; or NULL. */
static rq_queue *free_queue(rq_queue *queue)
{
    struct member *member = member_of(queue);
    rq_queue *parent = member && member->parent ? member->parent->queue : NULL;
    if (member) {
        rq_free(member);
        rq_free(queue->extension);
    }
    rq_counters_free(queue);
    rq_stop_source_end(&queue->stop);
    rq_free(queue);
    return parent;
}

void rq_queue_release(rq_queue *queue)
{
    /* It pairs with itself: all use comes first. */
    while (queue && atomic_fetch_sub(&queue->references, 1) == 1)
        queue = free_queue(queue);
}

void rq_registry_enter(rq_queue *queue)
{
    struct registry_entry *entry = entry_at(queue->place);
    entry->queue = queue;
    atomic_store(&entry->holds, 1);
}

void rq_registry_leave(rq_queue *queue)
{
    if (atomic_fetch_sub(&entry_at(queue->place)->holds, 1) > 1) /* pairs with itself */
        return;
    rq_registry_unreserve(queue->place);
    rq_counters_retire(queue);
    rq_queue_release(queue);
}

static rq_queue *hold(struct registry_entry *entry)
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

struct rq_registry_location rq_registry_locate(void)
{
    return (struct rq_registry_location){segments, &used};
}
