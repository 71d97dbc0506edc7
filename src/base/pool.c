/* pool.c - rq_alloc() and rq_free(), with no lock that a preempted thread could hold.
 *
 * A thread owns one slab for each size that it uses, and works in it without atomics. Any other
 * slab takes freed blocks with one compare-and-swap on its ledger. Small blocks are mostly freed in
 * the order in which they were made, so a thread gathers a run of those from one slab first.
 *
 *   OWNED --used up--> FULL --a quarter is free again--> LISTED --a thread needs one--> OWNED
 *
 * Whoever moves a slab to LISTED pushes it on its size's stack. */
#include "base/pool.h"

#include "base/slab.h"
#include "base/thread_exit.h"

#include <stdlib.h>
#include <sys/mman.h>

enum {
    GRAIN = 32,
    PREFETCH_AHEAD = 512,
    LARGEST_BLOCK = 4096,
    SIZE_CLASSES = 13,
    GATHERED_CLASSES = 4, /* a run keeps its slab from the kernel, so only where it pays */
    NO_BLOCK = UINT16_MAX
};
enum slab_state {
    OWNED,
    FULL,
    LISTED
};

/* A large block follows this many bytes of its own mapping, which tells it from a small one. */
enum {
    LARGE_HEADER = GRAIN / 2
};

static const uint16_t block_sizes[SIZE_CLASSES] = {32,  64,  96,  128,  192,  256, 320,
                                                   384, 448, 512, 1024, 2048, 4096};

struct block {
    struct block *next;
};

union ledger {
    uint64_t word;
    struct {
        uint16_t first; /* the offset of the latest freed block, or NO_BLOCK */
        uint16_t spare; /* blocks in that list; with those never carved, unless OWNED */
        uint32_t state;
    };
};

struct cache {
    struct block *free;
    rq_slab_id slab;
    uint32_t room; /* bytes at the slab's end that were never carved */
};

/* Freed blocks of one slab, linked from .first to .last. */
struct run {
    struct block *first, *last;
    unsigned count;
};

static RQ_THREAD_LOCAL struct cache caches[SIZE_CLASSES];
static RQ_THREAD_LOCAL struct run runs[GATHERED_CLASSES];
static struct rq_id_stack listed[SIZE_CLASSES];
static atomic_bool needs_sweep; /* a hint for whoever set the alarm */
static _Atomic(void (*)(void)) sweep_alarm;

static inline unsigned size_class_of(size_t size)
{
    if (size <= 128)
        return size ? (unsigned)(size - 1) / 32 : 0;
    if (size <= 512)
        return (unsigned)(size - 1) / 64 + 2;
    return size <= 1024 ? 10 : size <= 2048 ? 11 : 12;
}

static struct block *block_at(rq_slab_id id, unsigned offset)
{
    return offset == NO_BLOCK ? NULL : (struct block *)(void *)(rq_slab_memory(id) + offset);
}

/* Count a run's blocks as free. With no .first, they were never carved, and the owner is giving the
 * slab up. The exchange publishes the blocks' last use; it pairs with adopt(). */
static RQ_ALWAYS_INLINE void credit(rq_slab_id id, struct run run)
{
    struct rq_slab *slab = rq_slab(id);
    unsigned capacity = slab->capacity; /* read now: after the exchange the slab may be reused */
    union ledger old = {rq_load_relaxed(&slab->ledger)}, new;
    do {
        new = old;
        new.spare = (uint16_t)(old.spare + run.count);
        if (run.first) {
            run.last->next = block_at(id, old.first);
            new.first = (uint16_t)((uintptr_t)run.first % RQ_SLAB_BYTES);
        } else {
            new.state = FULL;
        }
        if (new.state == FULL &&new.spare >= capacity / 4)
            new.state = LISTED;
    } while (!atomic_compare_exchange_weak(&slab->ledger, &old.word, new.word));

    if (new.state == LISTED && old.state != LISTED)
        rq_slab_push(&listed[slab->size_class], id);
    if (new.spare == capacity && !rq_load_relaxed(&needs_sweep)) {
        atomic_store(&needs_sweep, true);
        void (*alarm)(void) = atomic_load(&sweep_alarm);
        if (alarm)
            alarm();
    }
}

static void give_up(struct cache *cache, unsigned size)
{
    for (struct block *block = cache->free, *next; block; block = next) {
        next = block->next;
        credit(cache->slab, (struct run){block, block, 1});
    }
    rq_slab(cache->slab)->carved = (uint32_t)RQ_SLAB_BYTES - cache->room;
    credit(cache->slab, (struct run){.count = cache->room / size});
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
            credit(rq_slab_id_of(run->first), *run);
        run->first = NULL;
    }
}

/* If that cannot be arranged, a thread's few slabs outlast it. */
static struct rq_exit_hook exit_hook = {.on_exit = give_up_all};

/* Other threads are likely still freeing into the slab that was listed last, and each block of its
 * list is a cache miss that cannot be foreseen. Left for later, it is often wholly free. */
static rq_slab_id choose_slab(unsigned size_class, bool has_filled_one, bool *is_new)
{
    rq_slab_id latest = rq_slab_pop(&listed[size_class]);
    union ledger ledger = {latest ? rq_load_relaxed(&rq_slab(latest)->ledger) : 0};
    *is_new = false;
    if (latest && (!has_filled_one || ledger.spare == rq_slab(latest)->capacity))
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
    const union ledger owned = {.first = NO_BLOCK, .state = OWNED};
    bool is_new;
    rq_slab_id id = choose_slab(size_class, cache->slab != 0, &is_new);
    if (!id)
        return false;
    struct rq_slab *slab = rq_slab(id);
    union ledger ledger = {atomic_exchange(&slab->ledger, owned.word)}; /* pairs with credit() */
    if (is_new) {
        slab->size_class = (uint8_t)size_class;
        slab->capacity = (uint16_t)(RQ_SLAB_BYTES / block_sizes[size_class]);
    }
    /* Carving a wholly free slab anew goes in address order, and reads none of it. */
    if (is_new || ledger.spare == slab->capacity)
        *cache = (struct cache){.slab = id, .room = RQ_SLAB_BYTES};
    else
        *cache = (struct cache){block_at(id, ledger.first), id, RQ_SLAB_BYTES - slab->carved};
    return true;
}

static inline void *take(struct cache *cache, unsigned size)
{
    struct block *block = cache->free;
    if (block) {
        cache->free = block->next;
        rq_prefetch_for_write(cache->free);
    } else if (cache->room >= size) {
        block = block_at(cache->slab, RQ_SLAB_BYTES - cache->room);
        cache->room -= size;
        rq_prefetch_for_write((char *)block + PREFETCH_AHEAD);
        rq_prefetch_for_write((char *)block + PREFETCH_AHEAD + 64);
    }
    return block;
}

static RQ_NOINLINE void *take_from_another_slab(unsigned size_class)
{
    struct cache *cache = &caches[size_class];
    struct cache used = *cache;
    if (!used.slab)
        (void)rq_at_thread_exit(&exit_hook);
    /* Adopt first: other threads are likely still freeing into the slab that is used up. */
    bool adopted = adopt(cache, size_class);
    if (used.slab)
        give_up(adopted ? &used : cache, block_sizes[size_class]);
    return adopted || adopt(cache, size_class) ? take(cache, block_sizes[size_class]) : NULL;
}

static RQ_NOINLINE void *map_large(size_t size)
{
    if (size > SIZE_MAX / 2)
        return NULL;
    size_t *area =
        mmap(NULL, size + LARGE_HEADER, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (area == MAP_FAILED)
        return NULL;
    *area = size + LARGE_HEADER;
    return (char *)area + LARGE_HEADER;
}

void *rq_alloc(size_t size)
{
    if (RQ_ASAN) { /* so that it sees each block's bounds, lifetime and leaks */
        void *block;
        return posix_memalign(&block, 64, size) ? NULL : block;
    }
    if (rq_unlikely(size > LARGEST_BLOCK))
        return map_large(size);
    unsigned size_class = size_class_of(size);
    void *block = take(&caches[size_class], block_sizes[size_class]);
    return rq_likely(block) ? block : take_from_another_slab(size_class);
}

static RQ_NOINLINE void free_elsewhere(struct block *block, unsigned size_class)
{
    struct run run = {block, block, 1};
    if (size_class < GATHERED_CLASSES) {
        struct run earlier = runs[size_class];
        runs[size_class] = run;
        run = earlier;
    }
    if (run.first)
        credit(rq_slab_id_of(run.first), run);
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
    } else if (rq_unlikely((uintptr_t)block % GRAIN)) {
        size_t *area = (void *)((char *)block - LARGE_HEADER);
        munmap(area, *area);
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

void rq_pool_set_alarm(void (*alarm)(void))
{
    atomic_store(&sweep_alarm, alarm);
}

bool rq_pool_needs_sweep(void)
{
    return atomic_load(&needs_sweep);
}

void rq_pool_sweep(void)
{
    atomic_store(&needs_sweep, false);
    for (unsigned i = 0; i < SIZE_CLASSES; i++) {
        struct rq_id_stack in_use = {0};
        for (rq_slab_id id; (id = rq_slab_pop(&listed[i]));) {
            union ledger ledger = {rq_load_acquire(&rq_slab(id)->ledger)}; /* pairs with credit() */
            if (ledger.spare == rq_slab(id)->capacity)
                rq_slab_put(id);
            else
                rq_slab_push(&in_use, id);
        }
        for (rq_slab_id id; (id = rq_slab_pop(&in_use));)
            rq_slab_push(&listed[i], id);
    }
}
