/* file.h - transfers and flushes that may wait for a disk, each made the cheapest way that keeps a
 * fiber's worker free. All may suspend, return a negative errno, and leave errno changed. */
#ifndef RQ_IO_FILE_H
#define RQ_IO_FILE_H

#include "io/transfer.h"

/* The short cut for a read or write at an offset, on a descriptor of any type.
 * Return: as below; or -EAGAIN, with nothing transferred, if there is none. */
int rq_file_transfer_at(enum rq_transfer_kind kind, int fd, void *buffer, size_t size,
                        int64_t offset, uint64_t deadline);

/* @deadline and a stop count only until the system call begins. Return: as that call; -EBADF if
 * the number no longer names @file. */
int rq_file_transfer(struct rq_file *file, const struct rq_transfer *transfer, uint64_t deadline);

/* Bring the bytes that @range would read into the cache. Return: its size, or as above. */
int rq_file_load(struct rq_file *file, const struct rq_transfer *range, uint64_t deadline);

/* Once no task is left: end the threads that made such calls. */
void rq_file_stop(void);

/* In a forked child. */
void rq_file_forget(void);

#endif
