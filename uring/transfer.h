/* transfer.h - I/O requests on a thread's own ring. All calls are the owner's. */
#ifndef RQ_URING_TRANSFER_H
#define RQ_URING_TRANSFER_H

#include "uring/ring.h"

#include <sys/socket.h>

/* How many starts and cancels there may be between two submits. */
enum {
    RQ_RING_BATCH = RQ_TUNED(32, 2)
};

enum rq_transfer_kind {
    RQ_RECV,
    RQ_SEND,
    RQ_ACCEPT,
    RQ_CONNECT,
    RQ_READ,
    RQ_WRITE,
    RQ_FSYNC
};

struct rq_transfer {
    enum rq_transfer_kind kind;
    int fd;
    void *buffer; /* or the socket address */
    size_t size;
    socklen_t *length; /* of an accepted address */
    int64_t offset;    /* -1 is the file's position */
    int flags;         /* MSG_* */
    int result;
    bool done; /* set when its completion is reaped, by a submit or a sleep */
};

/* The kernel may use @transfer and its buffer until it is done. */
void rq_ring_start(struct rq_ring *ring, struct rq_transfer *transfer);
void rq_ring_cancel(struct rq_ring *ring, struct rq_transfer *transfer);

/* Submit, and reap what is complete.
 * On failure the ring has turned to poll, and no transfer that is not done ever will be. */
void rq_ring_submit(struct rq_ring *ring);

#endif
