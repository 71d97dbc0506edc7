/* transfer.c - turns transfers into SQEs. */
#include "uring/transfer.h"

#include <limits.h>

void rq_ring_start(struct rq_ring *ring, struct rq_transfer *transfer)
{
    struct io_uring_sqe *sqe = io_uring_get_sqe(&ring->uring);
    int fd = transfer->fd;
    void *buffer = transfer->buffer;
    unsigned size = (unsigned)rq_min(transfer->size, INT_MAX);
    switch (transfer->kind) {
    case RQ_RECV:
        io_uring_prep_recv(sqe, fd, buffer, size, transfer->flags);
        break;
    case RQ_SEND:
        io_uring_prep_send(sqe, fd, buffer, size, transfer->flags);
        break;
    case RQ_ACCEPT:
        io_uring_prep_accept(sqe, fd, buffer, transfer->length, SOCK_CLOEXEC);
        break;
    case RQ_CONNECT:
        io_uring_prep_connect(sqe, fd, buffer, size);
        break;
    case RQ_READ:
        io_uring_prep_read(sqe, fd, buffer, size, (uint64_t)transfer->offset);
        break;
    case RQ_WRITE:
        io_uring_prep_write(sqe, fd, buffer, size, (uint64_t)transfer->offset);
        break;
    case RQ_FSYNC:
        io_uring_prep_fsync(sqe, fd, 0);
        break;
    }
    io_uring_sqe_set_data(sqe, transfer);
    transfer->done = false;
}

void rq_ring_cancel(struct rq_ring *ring, struct rq_transfer *transfer)
{
    struct io_uring_sqe *sqe = io_uring_get_sqe(&ring->uring);
    io_uring_prep_cancel(sqe, transfer, 0);
    io_uring_sqe_set_data64(sqe, RQ_TAG_IGNORED);
    io_uring_sqe_set_flags(sqe, IOSQE_CQE_SKIP_SUCCESS);
}
