/* transfer.h - one try at an I/O call, by plain system calls.
 * All return a negative errno, leave errno changed, and never suspend. */
#ifndef RQ_IO_TRANSFER_H
#define RQ_IO_TRANSFER_H

#include <stdint.h>
#include <sys/socket.h>

enum rq_transfer_kind {
    RQ_RECV,
    RQ_SEND,
    RQ_ACCEPT,
    RQ_CONNECT,
    RQ_READ_STREAM, /* of anything but a socket or a file */
    RQ_WRITE_STREAM,
    RQ_READ_FILE,
    RQ_WRITE_FILE,
    RQ_FSYNC,
    RQ_POLL
};

struct rq_transfer {
    enum rq_transfer_kind kind;
    void *buffer; /* or the socket address */
    size_t size;
    socklen_t *length; /* of an accepted address */
    int64_t offset;    /* -1 is the file's position */
    int flags;         /* MSG_*, or the events of a poll */
};

/* Only a disk makes it wait, and a worker steps aside for that. Return: -EAGAIN if not ready. */
int rq_transfer_try(const struct rq_transfer *transfer, int fd);

/* Block the thread. Return: the events that hold; 0 at the deadline or after a signal. */
int rq_poll_until(int fd, int events, uint64_t deadline);

#endif
