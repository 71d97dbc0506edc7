/* large.h - the blocks of rq_alloc() that do not fit a slab. */
#ifndef RQ_BASE_LARGE_H
#define RQ_BASE_LARGE_H

#include "base/compiler.h"

/* A large block starts this far into a page. No block of a slab does, which tells them apart. */
#define RQ_LARGE_OFFSET 16

/* Return: a block of @size bytes, which must be more than a slab; NULL when out of memory. */
void *rq_large_alloc(size_t size);

/* Return: whether the block was kept for reuse, and so is left for rq_large_release(). */
bool rq_large_free(void *block);

/* Give every kept block back to the kernel. */
void rq_large_release(void);

#endif
