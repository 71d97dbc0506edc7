/* fd_table.h - an entry for each descriptor number in use, found without a lock.
 * Entries begin as zero, and stay in place until the table is cleared. */
#ifndef RQ_BASE_FD_TABLE_H
#define RQ_BASE_FD_TABLE_H
#include "base/tuning.h"

#include <stdatomic.h>
#include <stddef.h>

enum {
    RQ_FD_BUCKETS = RQ_TUNED(1024, 2)
};

/* Zero is empty. Every call on a table gives the same @entry_size. */
struct rq_fd_table {
    _Atomic(struct rq_fd_block *) buckets[RQ_FD_BUCKETS];
};

/* Return: NULL if the entry has not been made, or cannot be. @fd is not negative. */
void *rq_fd_table_find(struct rq_fd_table *table, int fd, size_t entry_size);
void *rq_fd_table_make(struct rq_fd_table *table, int fd, size_t entry_size);

/* Nobody else may be using it. Also in a forked child. */
void rq_fd_table_clear(struct rq_fd_table *table);

#endif
