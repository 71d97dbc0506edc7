/* file_threads.h - a bounded number of threads for each class, which make its fibers' file calls.
 */
#ifndef RQ_IO_FILE_THREADS_H
#define RQ_IO_FILE_THREADS_H

#include "io/transfer.h"

#include <ringq/clock.h>

/* How long a thread for file calls waits for another, as a spare worker does. */
#define RQ_FILE_THREAD_LINGER_NS RQ_SEC(1)

/* Suspend the fiber while a thread calls @make on the identified @file.
 * Return: its result; -ETIMEDOUT, -ECANCELED or -EBADF if it was never called. */
int rq_file_threads_call(const struct rq_file *file, const struct rq_transfer *transfer,
                         int (*make)(const struct rq_transfer *transfer, int fd),
                         uint64_t deadline);

/* Once no task is left. */
void rq_file_threads_stop(void);

/* In a forked child, which has none of the threads. */
void rq_file_threads_forget(void);

#endif
