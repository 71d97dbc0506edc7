/* ring.h - how a thread sleeps until its doorbell rings or a deadline comes.
 *
 * The owner calls rq_ring_announce(), looks once more for a reason to stay up, calls
 * rq_ring_sleep() unless it found one, and ends with rq_ring_rise(). A waker first publishes its
 * reason, then calls rq_ring_wake(). Each side writes and then reads, all seq_cst, so the owner
 * sees the reason or the bell rings.
 *
 * Fields: [O] the owner only  [A] atomic, any thread */
#ifndef RQ_URING_RING_H
#define RQ_URING_RING_H

#include "base/compiler.h"

#include <liburing.h>

struct rq_ring {
    atomic_uint nap;       /* [A] odd from announce to rise */
    atomic_uint rung;      /* [A] the latest nap whose bell has been written in full */
    atomic_uint ringers;   /* [A] wakers that may be using .bell */
    int bell;              /* an eventfd; constant while open */
    atomic_bool has_uring; /* [A] the owner writes it; if false, it sleeps in ppoll() */
    bool uring_is_open;    /* constant while open; it may outlast .has_uring */
    bool bell_armed;       /* [O] a multishot poll watches .bell */
    bool watch_armed;      /* [O] a poll for one event watches another descriptor */
    uint64_t armed_for;    /* [O] the deadline of the one timeout SQE, or 0 for none */
    struct io_uring uring; /* [O] */
    _Atomic uint64_t doorbells, timeouts; /* [A] the owner counts what woke it */
};

/* Call on the thread that will sleep; @ring is zeroed or closed. If io_uring is not wanted or not
 * to be had, the ring uses poll, and *@refusal gets the kernel's negative errno or 0.
 * Return: 0, or a negative errno if there is no descriptor for the bell. */
int rq_ring_open(struct rq_ring *ring, bool want_uring, int *refusal);

/* The struct must stay in place: a late rq_ring_wake() is harmless, but reads it. */
void rq_ring_close(struct rq_ring *ring);

/* In a forked child: close the copies of an open ring's descriptors, and touch nothing shared. */
void rq_ring_forget(struct rq_ring *ring);

static inline void rq_ring_announce(struct rq_ring *ring)
{
    atomic_store(&ring->nap, rq_load_relaxed(&ring->nap) + 1);
}

/* At most once for each announce; with none, the bell cannot end it. It may return early. It also
 * ends when @fd, which must be the same each time, is readable. Return: whether it may be. */
bool rq_ring_sleep_watching(struct rq_ring *ring, uint64_t deadline, int fd);

static inline void rq_ring_sleep(struct rq_ring *ring, uint64_t deadline)
{
    rq_ring_sleep_watching(ring, deadline, -1);
}

static inline void rq_ring_rise(struct rq_ring *ring)
{
    atomic_store(&ring->nap, rq_load_relaxed(&ring->nap) + 1);
}

/* Any thread. It makes a system call only if the owner sleeps and has not yet been woken. */
void rq_ring_wake(struct rq_ring *ring);

#endif
