/* Memory for tasks' arguments. Any allocator will do; this one is quick when one thread allocates
 * and another frees, and takes no lock that a preempted background worker could be holding. */
#ifndef RINGQ_MEMORY_H
#define RINGQ_MEMORY_H

#include <ringq/types.h>

/**
 * Allocate @p size bytes, aligned to 16 and not zeroed. Meant for blocks of up to 4 KiB: each
 * larger one is a mapping of its own.
 * Return: the block, or NULL when out of memory.
 */
RQ_API void *rq_alloc(size_t size) __attribute__((malloc, alloc_size(1)));

/** Free a block from rq_alloc(), on any thread. NULL is ignored. Usable as an `on_drop`. */
RQ_API void rq_free(void *block);

#endif
