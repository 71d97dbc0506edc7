/* Memory for tasks' arguments. Any allocator will do; this one is quick when one thread allocates
 * and another frees, and takes no lock that a preempted background worker could be holding. */
#ifndef RINGQ_MEMORY_H
#define RINGQ_MEMORY_H

#include <ringq/types.h>

/**
 * Allocate @p size bytes, aligned to 16 and not zeroed. Above 512 bytes, sizes up to 32 MiB are
 * rounded up to a power of two. Freed memory is kept for reuse, and while the runtime runs it goes
 * back to the kernel after about a second. At most 32 MiB is kept of each size above 64 KiB.
 * Return: the block, or NULL when out of memory.
 */
RQ_API void *rq_alloc(size_t size) __attribute__((malloc, alloc_size(1)));

/** Free a block from rq_alloc(), on any thread. NULL is ignored. Usable as an `on_drop`. */
RQ_API void rq_free(void *block);

#endif
