/* alloc.c - rq_alloc() and rq_free(), with no lock that a preempted thread could hold.
 *
 * A request is rounded up to a size class. A slab is cut into blocks of one class, from its start
 * and only as they are needed. Requests that do not fit a slab go to large.c.
 *
 * A thread owns one slab for each class that it uses, and allocates and frees in it without atomic
 * instructions. A block of any other slab goes on that slab's shared free list, with one
 * compare-and-swap. Small blocks are mostly freed in the order in which they were allocated, so a
 * thread collects a run of them from one slab and hands them over together.
 *
 *   OWNED --used up--> FULL --a quarter is free again--> LISTED --a thread needs one--> OWNED
 *
 * Whoever moves a slab to LISTED pushes it on its class's stack. rq_alloc_sweep() takes the wholly
 * free slabs off those stacks, so that their pages can go back to the kernel. */
#include "base/alloc.h"

#include "base/large.h"
#include "base/slab.h"
#include "base/thread_exit.h"

#include <stdlib.h>

enum {
    GRAIN = 32, /* every size class is a multiple of this */
    SIZE_CLASSES = 17,
    /* Only the smallest classes collect runs: a run keeps its whole slab from the kernel. */
    GATHERED_CLASSES = 4,
    NO_BLOCK = UINT16_MAX
};
enum slab_state {
    OWNED,
    FULL,
    LISTED
};

static const uint32_t block_sizes[SIZE_CLASSES] = {32,   64,   96,    128,   192,          256,
                                                   320,  384,  448,   512,   1024,         2048,
                                                   4096, 8192, 16384, 32768, RQ_SLAB_BYTES};

struct block {
    struct block *next;
};

/* A slab's shared free list and its state, in one word so that they change together. */
union shared_list {
    uint64_t word;
    struct {
        uint16_t first; /* the offset of the latest freed block, or NO_BLOCK */
        uint16_t spare; /* how many are in that list, plus the uncut ones unless it is OWNED */
        uint32_t state;
    };
};

/* The slab that a thread owns for one class. */
struct cache {
    struct block *free; /* only the owner uses this list */
    rq_slab_id slab;
    uint32_t room; /* bytes at the slab's end that have not been cut into blocks */
};

/* Freed blocks of one slab, linked from .first to .last. */
struct run {
    struct block *first, *last;
    unsigned count;
};

static RQ_THREAD_LOCAL struct cache caches[SIZE_CLASSES];
static RQ_THREAD_LOCAL struct run runs[GATHERED_CLASSES];
static struct rq_id_stack listed[SIZE_CLASSES];
static atomic_bool needs_sweep; /* only a hint, so it has no partner */
static _Atomic(void (*)(void)) sweep_hook;

static inline unsigned size_class_of(size_t size)
{
    if (size <= 128)
        return size ? (unsigned)(size - 1) / 32 : 0;
    if (size <= 512)
        return (unsigned)(size - 1) / 64 + 2;
    return 64 - (unsigned)__builtin_clzl(size - 1); /* from 1024 on, class N holds 2^N bytes */
}

static struct block *block_at(rq_slab_id id, unsigned offset)
{
    return offset == NO_BLOCK ? NULL : (struct block *)(void *)(rq_slab_memory(id) + offset);
}

static void ask_for_sweep(void)
{
    if (rq_load_relaxed(&needs_sweep))
        return;
    atomic_store(&needs_sweep, true);
    void (*hook)(void) = atomic_load(&sweep_hook); /* pairs with rq_alloc_set_sweep_hook() */
    if (hook)
        hook();
}

/* Put a run on its slab's shared free list. A run with no .first means that the owner gives the
 * slab up, and counts its uncut blocks. The exchange publishes the blocks' last use; it pairs with
 * the one in adopt(). */
static RQ_ALWAYS_INLINE void push_shared(rq_slab_id id, struct run run)
{
    struct rq_slab *slab = rq_slab(id);
    unsigned capacity = slab->capacity; /* read now: after the exchange the slab may be reused */
    union shared_list old = {rq_load_relaxed(&slab->shared_list)}, new;
    do {
        new = old;
        new.spare = (uint16_t)(old.spare + run.count);
        if (run.first) {
            run.last->next = block_at(id, old.first);
            new.first = (uint16_t)((uintptr_t)run.first % RQ_SLAB_BYTES);
        } else {
            new.state = FULL;
        }
        if (new.state == FULL &&new.spare * 4U >= capacity)
            new.state = LISTED;
    } while (!atomic_compare_exchange_weak(&slab->shared_list, &old.word, new.word));

    if (new.state == LISTED && old.state != LISTED)
        rq_slab_push(&listed[slab->size_class], id);
    if (new.spare == capacity)
        ask_for_sweep();
}

/* Stop owning a slab, and make its free blocks available to other threads. */
static void give_up(struct cache *cache, unsigned size)
{
    for (struct block *block = cache->free, *next; block; block = next) {
        next = block->next;
        push_shared(cache->slab, (struct run){block, block, 1});
    }
    rq_slab(cache->slab)->carved = (uint32_t)RQ_SLAB_BYTES - cache->room;
    push_shared(cache->slab, (struct run){.count = cache->room / size});
    *cache = (struct cache){0};
}

static void give_up_all(void *unused)
{
    (void)unused;
    for (unsigned i = 0; i < SIZE_CLASSES; i++)
        if (caches[i].slab)
            give_up(&caches[i], block_sizes[i]);
    for (struct run *run = runs; run < runs + GATHERED_CLASSES; run++) {
        if (run->first)
            push_shared(rq_slab_id_of(run->first), *run);
        run->first = NULL;
    }
}

/* If the process has no thread key left for this, an ending thread leaves its few slabs owned. */
static struct rq_exit_hook exit_hook = {.on_exit = give_up_all};

/* Pick the slab to own next. A thread that has used one up passes over the latest listed slab,
 * unless that is wholly free: other threads are probably still freeing into it, and following its
 * list would miss the cache at every block. Return: 0 when out of memory. */
static rq_slab_id choose_slab(unsigned size_class, bool has_filled_one, bool *is_new)
{
    rq_slab_id latest = rq_slab_pop(&listed[size_class]);
    union shared_list shared = {latest ? rq_load_relaxed(&rq_slab(latest)->shared_list) : 0};
    *is_new = false;
    if (latest && (!has_filled_one || shared.spare == rq_slab(latest)->capacity))
        return latest;
    rq_slab_id other = latest ? rq_slab_pop(&listed[size_class]) : 0;
    if (!other && (other = rq_slab_get(has_filled_one)))
        *is_new = true;
    if (latest && other)
        rq_slab_push(&listed[size_class], latest);
    return other ? other : latest;
}

/* Return: whether the calling thread now owns a slab with a free block. */
static bool adopt(struct cache *cache, unsigned size_class)
{
    const union shared_list owned = {.first = NO_BLOCK, .state = OWNED};
    bool is_new;
    rq_slab_id id = choose_slab(size_class, cache->slab != 0, &is_new);
    if (!id)
        return false;
    struct rq_slab *slab = rq_slab(id);
    union shared_list shared = {
        atomic_exchange(&slab->shared_list, owned.word)}; /* pairs with push_shared() */
    if (is_new) {
        slab->size_class = (uint8_t)size_class;
        slab->capacity = (uint16_t)(RQ_SLAB_BYTES / block_sizes[size_class]);
    }
    /* A wholly free slab is cut anew, which goes in address order and reads none of its memory. */
    if (is_new || shared.spare == slab->capacity)
        *cache = (struct cache){.slab = id, .room = RQ_SLAB_BYTES};
    else
        *cache = (struct cache){block_at(id, shared.first), id, RQ_SLAB_BYTES - slab->carved};
    return true;
}

/* A block was often last used on another CPU, and its next user's first lock would wait for each of
 * its lines. So each allocation fetches a later block. A prefetch past the slab does no harm. */
static inline void *take(struct cache *cache, unsigned size)
{
    struct block *block = cache->free;
    if (block) {
        if ((cache->free = block->next))
            rq_prefetch_range(cache->free, 128);
    } else if (cache->room >= size) {
        block = block_at(cache->slab, RQ_SLAB_BYTES - cache->room);
        cache->room -= size;
        rq_prefetch_range((char *)block + 1024, rq_min(size, 512));
    }
    return block;
}

static RQ_NOINLINE void *take_from_another_slab(unsigned size_class)
{
    struct cache *cache = &caches[size_class];
    struct cache used = *cache;
    if (!used.slab)
        (void)rq_at_thread_exit(&exit_hook);
    /* Adopt before giving up, or the slab that other threads are still freeing into would come back
     * at once. If no other is to be had, the second attempt does take it back. */
    bool adopted = adopt(cache, size_class);
    if (used.slab)
        give_up(adopted ? &used : cache, block_sizes[size_class]);
    return adopted || adopt(cache, size_class) ? take(cache, block_sizes[size_class]) : NULL;
}

void *rq_alloc(size_t size)
{
    if (RQ_ASAN) { /* the sanitizer can only check blocks of its own allocator */
        void *block;
        return posix_memalign(&block, 64, size) ? NULL : block;
    }
    if (rq_unlikely(size > RQ_SLAB_BYTES))
        return rq_large_alloc(size);
    unsigned size_class = size_class_of(size);
    void *block = take(&caches[size_class], block_sizes[size_class]);
    return rq_likely(block) ? block : take_from_another_slab(size_class);
}

/* Free a block of a slab that the caller does not own. A small one starts a new run, and the run
 * that it replaces is handed over. */
static RQ_NOINLINE void free_elsewhere(struct block *block, unsigned size_class)
{
    struct run run = {block, block, 1};
    if (size_class < GATHERED_CLASSES) {
        struct run earlier = runs[size_class];
        runs[size_class] = run;
        run = earlier;
    }
    if (run.first)
        push_shared(rq_slab_id_of(run.first), run);
    else
        (void)rq_at_thread_exit(&exit_hook);
}

static inline void push(struct block **list, struct block *block)
{
    block->next = *list;
    *list = block;
}

void rq_free(void *block)
{
    if (RQ_ASAN) {
        free(block);
    } else if (rq_unlikely((uintptr_t)block % GRAIN == RQ_LARGE_OFFSET)) {
        if (rq_large_free(block))
            ask_for_sweep();
    } else if (block) {
        rq_slab_id id = rq_slab_id_of(block);
        unsigned size_class = rq_slab(id)->size_class;
        if (caches[size_class].slab == id) {
            push(&caches[size_class].free, block);
        } else if (size_class < GATHERED_CLASSES && rq_slab_id_of(runs[size_class].first) == id) {
            push(&runs[size_class].first, block);
            runs[size_class].count++;
        } else {
            free_elsewhere(block, size_class);
        }
    }
}

void rq_alloc_set_sweep_hook(void (*hook)(void))
{
    atomic_store(&sweep_hook, hook);
}

bool rq_alloc_needs_sweep(void)
{
    return atomic_load(&needs_sweep);
}

void rq_alloc_sweep(void)
{
    atomic_store(&needs_sweep, false);
    rq_large_release();
    for (unsigned i = 0; i < SIZE_CLASSES; i++) {
        struct rq_id_stack in_use = {0};
        for (rq_slab_id id; (id = rq_slab_pop(&listed[i]));) {
            union shared_list shared = {
                rq_load_acquire(&rq_slab(id)->shared_list)}; /* pairs with push_shared() */
            if (shared.spare == rq_slab(id)->capacity)
                rq_slab_put(id);
            else
                rq_slab_push(&in_use, id);
        }
        for (rq_slab_id id; (id = rq_slab_pop(&in_use));)
            rq_slab_push(&listed[i], id);
    }
}
