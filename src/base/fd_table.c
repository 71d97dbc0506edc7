/* fd_table.c - a hash table of blocks, which each hold the entries of consecutive numbers. */
#include "base/fd_table.h"

#include <stdalign.h>
#include <stdlib.h>

enum {
    BLOCK_ENTRIES = RQ_TUNED(64, 2)
};

struct rq_fd_block {
    struct rq_fd_block *next;
    int index;
    alignas(max_align_t) char entries[];
};

static _Atomic(struct rq_fd_block *) *bucket_of(struct rq_fd_table *table, int fd)
{
    return &table->buckets[fd / BLOCK_ENTRIES % RQ_FD_BUCKETS];
}

static void *find_from(struct rq_fd_block *block, int fd, size_t entry_size)
{
    while (block && block->index != fd / BLOCK_ENTRIES)
        block = block->next;
    return block ? block->entries + (size_t)(fd % BLOCK_ENTRIES) * entry_size : NULL;
}

void *rq_fd_table_find(struct rq_fd_table *table, int fd, size_t entry_size)
{
    return find_from(atomic_load(bucket_of(table, fd)), fd, entry_size); /* pairs with _make() */
}

void *rq_fd_table_make(struct rq_fd_table *table, int fd, size_t entry_size)
{
    for (;;) {
        struct rq_fd_block *head = atomic_load(bucket_of(table, fd)), *block;
        void *entry = find_from(head, fd, entry_size);
        if (entry || !(block = calloc(1, sizeof *block + BLOCK_ENTRIES * entry_size)))
            return entry;
        block->next = head;
        block->index = fd / BLOCK_ENTRIES;
        if (!atomic_compare_exchange_strong(bucket_of(table, fd), &head, block))
            free(block);
    }
}

void rq_fd_table_clear(struct rq_fd_table *table)
{
    for (size_t i = 0; i < RQ_FD_BUCKETS; i++) {
        for (struct rq_fd_block *block; (block = table->buckets[i]);) {
            table->buckets[i] = block->next;
            free(block);
        }
    }
}
