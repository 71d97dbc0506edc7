/* backend.h - the two ways in which ring.c can sleep. */
#ifndef RQ_URING_BACKEND_H
#define RQ_URING_BACKEND_H

#include "uring/ring.h"

/* Both return 0 or a negative errno, after which io_uring is of no use to this thread. */
int rq_uring_open(struct rq_ring *ring);
int rq_uring_sleep(struct rq_ring *ring, uint64_t deadline);
void rq_uring_close(struct rq_ring *ring);

void rq_poll_sleep(struct rq_ring *ring, uint64_t deadline);

#endif
