/* alloc.h - the upkeep of rq_alloc()'s memory.
 * A block whose size is a multiple of 64, up to 64 KiB, starts on a cache line. */
#ifndef RQ_BASE_ALLOC_H
#define RQ_BASE_ALLOC_H

#include <ringq/memory.h>

/* Before taking a lock under which a block of @size may be allocated: see that the calling thread
 * has one at hand, so that the allocation makes no system call. */
static inline void rq_alloc_ahead(size_t size)
{
    rq_free(rq_alloc(size));
}

/* Have @hook called, from any thread, when a sweep becomes worth while. */
void rq_alloc_set_sweep_hook(void (*hook)(void));
bool rq_alloc_needs_sweep(void);

/* Unmap the large blocks that were kept, and leave wholly free slabs for rq_slab_release_some(). */
void rq_alloc_sweep(void);

#endif
