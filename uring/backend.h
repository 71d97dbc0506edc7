/* backend.h - the two ways in which ring.c can sleep. */
#ifndef RQ_URING_BACKEND_H
#define RQ_URING_BACKEND_H

#include "uring/ring.h"

/* A completion carries one of these, or the address of a transfer. */
enum rq_tag {
    RQ_TAG_IGNORED,
    RQ_TAG_BELL,
    RQ_TAG_TIMEOUT,
    RQ_TAG_WATCH
};

/* These three return 0 or a negative errno, after which io_uring is of no use to this thread. */
int rq_uring_open(struct rq_ring *ring);
int rq_uring_submit(struct rq_ring *ring, bool wait);
int rq_uring_sleep(struct rq_ring *ring, uint64_t deadline, int watched_fd);
void rq_uring_close(struct rq_ring *ring);

/* Return: whether @watched_fd is readable. */
bool rq_poll_sleep(struct rq_ring *ring, uint64_t deadline, int watched_fd);

#endif
