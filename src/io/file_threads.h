/* file_threads.h - a bounded number of threads for each class, which make its fibers' file calls.
 */
#ifndef RQ_IO_FILE_THREADS_H
#define RQ_IO_FILE_THREADS_H

#include "base/list.h"
#include "io/transfer.h"

/* It lives on the caller's stack. Set the first three fields; the rest is zero. */
struct rq_file_call {
    const struct rq_file *file; /* identified */
    const struct rq_transfer *transfer;
    int (*make)(const struct rq_transfer *transfer, int fd);
    int result;

    /* These are under the lock of the class's threads. */
    struct rq_link link;
    bool is_in_line, is_done;
    struct rq_list caller;
};

/* Suspend the fiber until the call has a result, which is -ETIMEDOUT or -ECANCELED if it had to
 * leave the line. Return: false, with nothing done, if no thread can be started. */
bool rq_file_threads_call(struct rq_file_call *call, uint64_t deadline);

/* In a forked child, which has none of the threads. */
void rq_file_threads_forget(void);

#endif
