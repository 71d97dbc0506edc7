/* events.h - a bounded store of events that keeps the latest. Each thread fills a block of its own,
 * and no call waits for another. */
#ifndef RQ_BASE_EVENTS_H
#define RQ_BASE_EVENTS_H

#include "base/compiler.h"

enum {
    RQ_EVENT_BLOCK_BYTES = 16 << 10,
    RQ_EVENT_BLOCKS = 2048
};

struct rq_event_block {
    atomic_uint state;
    atomic_uint used; /* bytes; publishes the events */
    unsigned count;
    int tid;
    char thread_name[16];
    char events[RQ_EVENT_BLOCK_BYTES - 32];
};

extern RQ_HIDDEN RQ_THREAD_LOCAL struct rq_event_block *rq_own_events;

/* Once, before the rest. Return: false when out of memory. */
bool rq_events_start(void);

struct rq_event_block *rq_events_next_block(void);

/* Room for an event of @size bytes, a multiple of 8, which stays the caller's until its next.
 * Return: NULL if the event is lost; else call rq_event_publish() once it is filled in. */
static inline void *rq_event_reserve(size_t size)
{
    struct rq_event_block *block = rq_own_events;
    if (rq_unlikely(!block || rq_load_relaxed(&block->used) + size > sizeof block->events))
        block = rq_events_next_block();
    return block ? block->events + rq_load_relaxed(&block->used) : NULL;
}

static inline void rq_event_publish(size_t size)
{
    rq_own_events->count++;
    rq_store_release(&rq_own_events->used, rq_load_relaxed(&rq_own_events->used) + (unsigned)size);
}

/* Show each block, with how many of its bytes are events. One thread at a time. */
void rq_events_read(void (*read)(const struct rq_event_block *block, size_t used, void *context),
                    void *context);

/* How many have been overwritten, or found no room. */
uint64_t rq_events_lost(void);

#endif
