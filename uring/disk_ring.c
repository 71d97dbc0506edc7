/* disk_ring.c - submits file transfers in batches, and reaps them. Its thread sleeps here only
 * while a transfer is in flight, which is rightly counted as iowait. */
#include "uring/disk_ring.h"

#include "base/lock.h"
#include "uring/ring.h"

#include <poll.h>

int rq_disk_ring_open(struct rq_disk_ring *ring, int doorbell)
{
    *ring = (struct rq_disk_ring){.doorbell = doorbell};
    /* The thread runs none of the program's code, so completions may interrupt it. Unlike deferred
     * ones, these still appear once a filter keeps the thread from entering the ring. */
    int err = rq_uring_init(&ring->uring, RQ_DISK_RING_DEPTH + 1,
                            IORING_SETUP_SUBMIT_ALL | IORING_SETUP_COOP_TASKRUN);
    if (err)
        return err;
    (void)io_uring_ring_dontfork(&ring->uring);
    err = io_uring_register_iowq_max_workers(&ring->uring, (unsigned[]){RQ_DISK_RING_THREADS, 1});
    if (err)
        io_uring_queue_exit(&ring->uring);
    return err;
}

void rq_disk_ring_close(struct rq_disk_ring *ring)
{
    io_uring_queue_exit(&ring->uring);
}

void rq_disk_ring_add(struct rq_disk_ring *ring, bool writes, int fd, void *buffer, unsigned size,
                      uint64_t offset, void *tag)
{
    struct io_uring_sqe *sqe = io_uring_get_sqe(&ring->uring);
    io_uring_prep_rw(writes ? IORING_OP_WRITE : IORING_OP_READ, sqe, fd, buffer, size, offset);
    io_uring_sqe_set_data(sqe, tag);
    ring->pending++;
}

static void reap(struct rq_disk_ring *ring, void (*complete)(void *, int, void *), void *arg)
{
    unsigned head, count = 0;
    struct io_uring_cqe *cqe;
    io_uring_for_each_cqe(&ring->uring, head, cqe)
    {
        if (cqe->user_data) {
            ring->pending--;
            complete(io_uring_cqe_get_data(cqe), cqe->res, arg);
        } else {
            ring->doorbell_armed = cqe->flags & IORING_CQE_F_MORE;
        }
        count++;
    }
    io_uring_cq_advance(&ring->uring, count);
}

/* The kernel may still write to the buffers of the requests that it has taken. */
static void give_up(struct rq_disk_ring *ring, void (*complete)(void *, int, void *), void *arg)
{
    struct io_uring_sq *sq = &ring->uring.sq;
    for (unsigned i = *sq->khead; i != sq->sqe_tail; i++) {
        /* NOLINTNEXTLINE(performance-no-int-to-ptr): that is how a ring keeps a pointer. */
        void *tag = (void *)(uintptr_t)sq->sqes[i & sq->ring_mask].user_data;
        if (tag) {
            ring->pending--;
            complete(tag, -EAGAIN, arg);
        }
    }
    for (unsigned round = 0; ring->pending; rq_back_off(&round))
        reap(ring, complete, arg);
}

bool rq_disk_ring_run(struct rq_disk_ring *ring, void (*complete)(void *tag, int result, void *arg),
                      void *arg)
{
    if (!ring->doorbell_armed) { /* each write completes the poll anew, so it is never read */
        struct io_uring_sqe *sqe = io_uring_get_sqe(&ring->uring);
        io_uring_prep_poll_multishot(sqe, ring->doorbell, POLLIN);
        io_uring_sqe_set_data(sqe, NULL);
        ring->doorbell_armed = true;
    }
    int result = io_uring_submit_and_wait(&ring->uring, 1);
    bool is_passing = result >= 0 || result == -EINTR || result == -EAGAIN || result == -EBUSY ||
                      result == -ENOMEM;
    reap(ring, complete, arg);
    /* What a lack of memory has left must not be submitted later, when its number may be another's.
     */
    if (is_passing && !io_uring_sq_ready(&ring->uring))
        return true;
    give_up(ring, complete, arg);
    return false;
}
