/* uring.c - sleeps in io_uring_enter, until the bell's poll or the one timeout SQE completes. */
#include "base/clock.h"
#include "base/lock.h"
#include "uring/backend.h"
#include "uring/transfer.h"

#include <poll.h>
#include <string.h>
#include <sys/mman.h>

enum {
    DEPTH = 2 * RQ_RING_BATCH
};

/* The counter is never read: each write completes the poll anew, and 2^64 writes never come. */
static void arm_bell(struct rq_ring *ring)
{
    struct io_uring_sqe *sqe = io_uring_get_sqe(&ring->uring);
    io_uring_prep_poll_multishot(sqe, ring->bell, POLLIN);
    io_uring_sqe_set_data64(sqe, RQ_TAG_BELL);
    ring->bell_armed = true;
}

static void arm_watch(struct rq_ring *ring, int fd)
{
    struct io_uring_sqe *sqe = io_uring_get_sqe(&ring->uring);
    io_uring_prep_poll_add(sqe, fd, POLLIN);
    io_uring_sqe_set_data64(sqe, RQ_TAG_WATCH);
    ring->watch_armed = true;
}

/* An update fails only if the timeout has just expired; its completion then ends the sleep. */
static void arm_timeout(struct rq_ring *ring, uint64_t deadline, struct __kernel_timespec *when)
{
    struct timespec time = rq_to_timespec(deadline);
    *when = (struct __kernel_timespec){.tv_sec = time.tv_sec, .tv_nsec = time.tv_nsec};
    struct io_uring_sqe *sqe = io_uring_get_sqe(&ring->uring);
    if (ring->armed_for) {
        io_uring_prep_timeout_update(sqe, when, RQ_TAG_TIMEOUT, IORING_TIMEOUT_ABS);
        io_uring_sqe_set_flags(sqe, IOSQE_CQE_SKIP_SUCCESS);
    } else {
        io_uring_prep_timeout(sqe, when, 0, IORING_TIMEOUT_ABS);
    }
    io_uring_sqe_set_data64(sqe, ring->armed_for ? RQ_TAG_IGNORED : RQ_TAG_TIMEOUT);
    ring->armed_for = rq_max(deadline, 1);
}

static void reap(struct rq_ring *ring)
{
    unsigned head, count = 0;
    struct io_uring_cqe *cqe;
    io_uring_for_each_cqe(&ring->uring, head, cqe)
    {
        if (cqe->user_data == RQ_TAG_BELL) {
            ring->bell_armed = cqe->flags & IORING_CQE_F_MORE;
            rq_add_relaxed(&ring->doorbells, 1);
        } else if (cqe->user_data == RQ_TAG_TIMEOUT) {
            ring->armed_for = 0;
            rq_add_relaxed(&ring->timeouts, 1);
        } else if (cqe->user_data == RQ_TAG_WATCH) {
            ring->watch_armed = false;
        } else if (cqe->user_data != RQ_TAG_IGNORED) {
            struct rq_transfer *transfer = io_uring_cqe_get_data(cqe);
            transfer->result = cqe->res;
            transfer->done = true;
        }
        count++;
    }
    io_uring_cq_advance(&ring->uring, count);
}

/* Map a part of the ring again, and move @pointers into it along. The first is its start. */
static void map_again(int fd, off_t part, size_t size, void *const *pointers, size_t count)
{
    char *old, *new = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, part);
    if (new == MAP_FAILED)
        return;
    memcpy(&old, pointers[0], sizeof old);
    for (size_t i = 0; i < count; i++) {
        char *pointer;
        memcpy(&pointer, pointers[i], sizeof pointer);
        pointer = new + (pointer - old);
        memcpy(pointers[i], &pointer, sizeof pointer);
    }
    munmap(old, size);
}

/* liburing maps by raw system calls, so TSan takes a new ring for whatever was at its address
 * before. It does see the C library's calls. */
static void show_to_tsan(struct io_uring *uring)
{
    struct io_uring_sq *sq = &uring->sq;
    struct io_uring_cq *cq = &uring->cq;
    void *const rings[] = {&sq->ring_ptr,      &sq->khead,  &sq->ktail,     &sq->kring_mask,
                           &sq->kring_entries, &sq->kflags, &sq->kdropped,  &sq->array,
                           &cq->ring_ptr,      &cq->khead,  &cq->ktail,     &cq->kring_mask,
                           &cq->kring_entries, &cq->kflags, &cq->koverflow, &cq->cqes};
    map_again(uring->ring_fd, IORING_OFF_SQ_RING, sq->ring_sz, rings, RQ_COUNT(rings));
    map_again(uring->ring_fd, IORING_OFF_SQES, sq->ring_entries * sizeof *sq->sqes,
              (void *const[]){&sq->sqes}, 1);
}

void rq_uring_close(struct rq_ring *ring)
{
    io_uring_queue_exit(&ring->uring);
}

int rq_uring_open(struct rq_ring *ring)
{
    /* Any other kind of ring makes its completions interrupt the tasks' own system calls. */
    int err = io_uring_queue_init(DEPTH, &ring->uring,
                                  IORING_SETUP_SINGLE_ISSUER | IORING_SETUP_DEFER_TASKRUN);
    if (err)
        return err;
    if (RQ_TSAN)
        show_to_tsan(&ring->uring);
    (void)io_uring_ring_dontfork(&ring->uring); /* a child never touches it in any case */
    ring->armed_for = 0;
    ring->watch_armed = false;
    arm_bell(ring);
    err = io_uring_submit(&ring->uring); /* a filter may allow set-up, yet deny this */
    if (err < 0)
        rq_uring_close(ring);
    return rq_min(err, 0);
}

/* The kernel lacks memory for a request or room for a completion. That passes, and giving the ring
 * up would abandon transfers whose buffers the kernel is still using. */
static bool waits_out(int result, unsigned *round)
{
    if (result != -EAGAIN && result != -EBUSY && result != -ENOMEM)
        return false;
    rq_back_off(round);
    return true;
}

int rq_uring_submit(struct rq_ring *ring, bool wait)
{
    int result;
    unsigned round = 0;
    do { /* it stops after a request that it finds faulty, which then has a completion */
        result = wait ? io_uring_submit_and_wait(&ring->uring, 1)
                      : io_uring_submit_and_get_events(&ring->uring);
        reap(ring);
        wait = false;
    } while (waits_out(result, &round) || (result > 0 && io_uring_sq_ready(&ring->uring)));
    if (io_uring_sq_ready(&ring->uring))
        return result < 0 ? result : -EAGAIN;
    return result == -EINTR ? 0 : rq_min(result, 0);
}

int rq_uring_sleep(struct rq_ring *ring, uint64_t deadline, int watched_fd)
{
    struct __kernel_timespec when; /* the kernel reads it at submission */
    if (!ring->bell_armed)
        arm_bell(ring);
    if (watched_fd >= 0 && !ring->watch_armed)
        arm_watch(ring, watched_fd);
    if (deadline != (ring->armed_for ? ring->armed_for : RQ_FOREVER))
        arm_timeout(ring, deadline, &when);
    return rq_uring_submit(ring, true);
}
