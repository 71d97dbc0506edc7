/* events.c - hands out the blocks in a circle, and passes over those that are in use. */
#include "base/events.h"

#include "base/thread_exit.h"

#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

/* A block's .state. Only one with none of these can be taken. */
enum {
    OWNED = 1,
    RESETTING = 2,
    READ = 4
};

enum {
    TRIES = 64
};

RQ_THREAD_LOCAL struct rq_event_block *rq_own_events;

static struct rq_event_block *blocks;
static atomic_uint next_block;
static _Atomic uint64_t lost;

static void give_up_block(void *unused)
{
    (void)unused;
    if (rq_own_events)
        atomic_fetch_and(&rq_own_events->state, ~(unsigned)OWNED); /* pairs with the next taker */
    rq_own_events = NULL;
}

static struct rq_exit_hook exit_hook = {.on_exit = give_up_block};

bool rq_events_start(void)
{
    size_t bytes = RQ_EVENT_BLOCKS * sizeof *blocks;
    /* Populated, because a page fault costs as much as dozens of events. */
    blocks = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE,
                  -1, 0);
    if (blocks == MAP_FAILED)
        return false;
    if (rq_at_thread_exit(&exit_hook))
        return true;
    munmap(blocks, bytes);
    return false;
}

struct rq_event_block *rq_events_next_block(void)
{
    give_up_block(NULL);
    for (int i = 0; i < TRIES; i++) {
        struct rq_event_block *block = &blocks[atomic_fetch_add(&next_block, 1) % RQ_EVENT_BLOCKS];
        if (!atomic_compare_exchange_strong(&block->state, &(unsigned){0}, OWNED | RESETTING))
            continue;
        atomic_fetch_add(&lost, block->count);
        block->count = 0;
        rq_store_relaxed(&block->used, 0);
        block->tid = gettid();
        prctl(PR_GET_NAME, block->thread_name);
        atomic_fetch_and(&block->state, ~(unsigned)RESETTING); /* pairs with rq_events_read() */
        rq_at_thread_exit(&exit_hook);
        return rq_own_events = block;
    }
    atomic_fetch_add(&lost, 1);
    return NULL;
}

void rq_events_read(void (*read)(const struct rq_event_block *block, size_t used, void *context),
                    void *context)
{
    for (unsigned i = 0, oldest = atomic_load(&next_block); i < RQ_EVENT_BLOCKS; i++) {
        struct rq_event_block *block = &blocks[(oldest + i) % RQ_EVENT_BLOCKS];
        bool is_ready = !(atomic_fetch_or(&block->state, READ) & RESETTING);
        size_t used = is_ready ? rq_load_acquire(&block->used) : 0;
        if (used)
            read(block, used, context);
        atomic_fetch_and(&block->state, ~(unsigned)READ);
    }
}

uint64_t rq_events_lost(void)
{
    return atomic_load(&lost);
}
