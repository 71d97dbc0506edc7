/* direct.h - O_DIRECT transfers of fibers, kept in flight on a ring of their class. */
#ifndef RQ_IO_DIRECT_H
#define RQ_IO_DIRECT_H

#include "io/transfer.h"

/* Suspend the fiber for a read or write of one buffer at an offset, in an identified @file.
 * Return: as the system call; -EBADF if the number no longer names the file; or -EAGAIN if it must
 * be made some other way. */
int rq_direct_transfer(const struct rq_file *file, const struct rq_transfer *transfer);

/* Once no task is left: end the threads, and close their descriptors. */
void rq_direct_stop(void);

/* In a forked child. */
void rq_direct_forget(void);

#endif
