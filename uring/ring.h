/* ring.h - one thread's io_uring: its doorbell, its one timeout, and the sleep on both.
 * All calls are the owner's. Fields: [O] the owner only  [A] atomic, any thread */
#ifndef RQ_URING_RING_H
#define RQ_URING_RING_H

#include "base/compiler.h"
#include "uring/doorbell.h"

#include <liburing.h>

/* A completion carries one of these. */
enum rq_tag {
    RQ_TAG_IGNORED,
    RQ_TAG_DOORBELL,
    RQ_TAG_TIMEOUT,
    RQ_TAG_WATCH
};

struct rq_ring {
    atomic_bool is_usable; /* [A] the owner writes it; false once io_uring has been refused */
    bool is_open;          /* [O] it may outlast .is_usable */
    bool doorbell_armed;   /* [O] a multishot poll watches .doorbell */
    bool watch_armed;      /* [O] a poll for one event watches another descriptor */
    bool expired;          /* [O] a timeout has completed since rq_ring_take_expiry() */
    int doorbell;          /* constant while open */
    uint64_t armed_for;    /* [O] the deadline of the one timeout SQE, or 0 for none */
    struct io_uring uring; /* [O] */
};

/* io_uring_queue_init(), for any ring of the library's. It also checks that it can be entered. */
int rq_uring_init(struct io_uring *uring, unsigned depth, unsigned flags);

/* Return: 0, or a negative errno, and then it holds nothing. */
int rq_ring_open(struct rq_ring *ring);

/* These two do nothing to a ring that is not open. The second is for a forked child. */
void rq_ring_close(struct rq_ring *ring);
void rq_ring_forget(struct rq_ring *ring);

/* Sleep until the doorbell rings, a request completes, @deadline comes or @watched_fd is readable.
 * That is -1, or the same each time. It may return early, as it does if the ring becomes unusable.
 * Return: whether @watched_fd may be readable. */
bool rq_ring_sleep(struct rq_ring *ring, uint64_t deadline, int watched_fd);

/* Any thread, while the ring is open: end a sleep, for half of what the doorbell costs.
 * Return: false if the kernel cannot, and the doorbell must be rung. */
bool rq_ring_send_wake(const struct rq_ring *ring);

static inline bool rq_ring_take_expiry(struct rq_ring *ring)
{
    bool expired = ring->expired;
    ring->expired = false;
    return expired;
}

#endif
