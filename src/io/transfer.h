/* transfer.h - one try at an I/O call, by plain system calls.
 * All return a negative errno, leave errno changed, and never suspend. */
#ifndef RQ_IO_TRANSFER_H
#define RQ_IO_TRANSFER_H

#include "io/file_identity.h"

#include <stdbool.h>
#include <stdint.h>
#include <sys/socket.h>

enum rq_transfer_kind {
    RQ_RECV,
    RQ_SEND,
    RQ_ACCEPT,
    RQ_CONNECT,
    RQ_READ_STREAM, /* of anything but a socket or a file */
    RQ_WRITE_STREAM,
    RQ_SEND_FILE, /* to a non-blocking socket */
    RQ_POLL,
    RQ_READ_FILE, /* these last kinds wait for the disk; see file.h */
    RQ_WRITE_FILE,
    RQ_FSYNC,
    RQ_FDATASYNC
};

struct rq_transfer {
    enum rq_transfer_kind kind;
    void *buffer;              /* or the socket address */
    size_t size;               /* of all the parts, if there are any */
    const struct iovec *parts; /* in place of .buffer, or NULL */
    size_t part_count;
    size_t part_done;       /* how much of the first part has been transferred */
    struct msghdr *message; /* the address and control messages, or NULL; its buffers are unused */
    size_t control_room;    /* of a message to receive */
    bool has_begun;         /* an earlier try has transferred something */
    socklen_t *length;      /* of an accepted address */
    const struct rq_file *source; /* the file that is sent */
    int64_t offset;               /* -1 is the file's position */
    int flags;                    /* MSG_*, RWF_* for a file, or the events of a poll */
};

static inline bool rq_transfer_is_on_file(const struct rq_transfer *transfer)
{
    return transfer->kind >= RQ_READ_FILE;
}

/* Only a disk makes it wait. Return: -EAGAIN if the descriptor is not ready. */
int rq_transfer_try(const struct rq_transfer *transfer, int fd);

/* Take off the @count bytes that a try has transferred.
 * Return: whether a blocking call that wants its whole size would go on. */
bool rq_transfer_advance(struct rq_transfer *transfer, size_t count);

/* Block the thread. Return: the events that hold; 0 at the deadline or after a signal. */
int rq_poll_until(int fd, int events, uint64_t deadline);

#endif
