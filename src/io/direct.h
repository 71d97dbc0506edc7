/* direct.h - I/O by plain system calls: for threads, for the poll back end, and for pipes and
 * terminals, on which io_uring has no way not to wait.
 * All return a negative errno, leave errno alone, and never suspend. */
#ifndef RQ_IO_DIRECT_H
#define RQ_IO_DIRECT_H

#include "uring/transfer.h"

enum rq_descriptor {
    RQ_SOCKET,
    RQ_FILE,
    RQ_STREAM
};

/* Return: an enum rq_descriptor. */
int rq_direct_classify(int fd);

/* Whether a socket keeps its messages apart, so that MSG_WAITALL means nothing. */
bool rq_direct_has_datagrams(int fd);

/* Try once. Only a file makes it wait. */
int rq_direct_transfer(const struct rq_transfer *transfer, enum rq_descriptor descriptor);

/* Block the thread. Return: the events that hold; 0 at the deadline or after a signal. */
int rq_direct_poll(int fd, int events, uint64_t deadline);

#endif
