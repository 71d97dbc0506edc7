/* ring.c - the doorbell, and the choice between io_uring and poll. */
#include "uring/ring.h"

#include "base/lock.h"
#include "uring/backend.h"
#include "uring/transfer.h"

#include <errno.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>
#include <unistd.h>

int rq_ring_open(struct rq_ring *ring, bool want_uring, int *refusal)
{
    ring->bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (ring->bell < 0)
        return -errno;
    *refusal = want_uring ? rq_uring_open(ring) : 0;
    ring->uring_is_open = want_uring && !*refusal;
    rq_store_relaxed(&ring->has_uring, ring->uring_is_open);
    return 0;
}

/* The program has installed a seccomp filter since the start. The ring stays open while its thread
 * runs tasks, because closing it would interrupt one of them some 20 ms later. */
static void fall_back(struct rq_ring *ring)
{
    atomic_store(&ring->has_uring, false);
}

void rq_ring_close(struct rq_ring *ring)
{
    /* Pairs with rq_ring_wake(): a later waker sees that the nap is over, and leaves the bell. */
    for (unsigned round = 0; atomic_load(&ring->ringers);)
        rq_back_off(&round);
    atomic_store(&ring->has_uring, false);
    if (ring->uring_is_open)
        rq_uring_close(ring);
    close(ring->bell);
}

void rq_ring_forget(struct rq_ring *ring)
{
    if (ring->uring_is_open)
        close(ring->uring.ring_fd);
    close(ring->bell);
}

bool rq_ring_sleep_watching(struct rq_ring *ring, uint64_t deadline, int fd)
{
    if (!rq_load_relaxed(&ring->has_uring))
        return rq_poll_sleep(ring, deadline, fd);
    if (rq_uring_sleep(ring, deadline, fd))
        fall_back(ring);
    return !ring->watch_armed;
}

void rq_ring_submit(struct rq_ring *ring)
{
    if (rq_uring_submit(ring, false))
        fall_back(ring);
}

void rq_ring_wake(struct rq_ring *ring)
{
    unsigned nap = atomic_load(&ring->nap);
    if (nap % 2 == 0 || rq_load_relaxed(&ring->rung) == nap)
        return;
    atomic_fetch_add(&ring->ringers, 1);
    if (atomic_load(&ring->nap) == nap) {
        /* Mark the nap only after the write, so that no waker counts on one who is preempted
         * half-way. syscall() and not write(), which is a cancellation point. */
        syscall(SYS_write, ring->bell, &(uint64_t){1}, sizeof(uint64_t));
        rq_store_relaxed(&ring->rung, nap);
    }
    atomic_fetch_sub(&ring->ringers, 1);
}
