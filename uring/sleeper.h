/* sleeper.h - how a thread sleeps until it is woken or a deadline comes.
 *
 * The owner calls rq_sleeper_announce(), looks once more for a reason to stay up, calls
 * rq_sleeper_sleep() unless it found one, and ends with rq_sleeper_rise(). A waker first publishes
 * its reason, then calls rq_sleeper_wake(). Each side writes and then reads, all seq_cst, so the
 * owner sees the reason or is woken.
 *
 * A sleeper with a ring sleeps on that. One without holds no descriptor: it sleeps on a futex, or
 * in ppoll() while it watches an epoll set. That is all there is to the poll back end.
 *
 * Fields: [O] the owner only  [A] atomic, any thread */
#ifndef RQ_URING_SLEEPER_H
#define RQ_URING_SLEEPER_H

#include "uring/ring.h"

struct rq_sleeper {
    atomic_uint nap;      /* [A] odd from announce to rise */
    atomic_uint rung;     /* [A] the latest nap for which a wake-up has been made in full */
    atomic_uint wakers;   /* [A] how many may be using the descriptor in .doorbell */
    atomic_uint calls;    /* [A] counts wake-ups; the futex word */
    atomic_int doorbell;  /* [A] the eventfd that ends this sleep, or -1 for the futex */
    unsigned calls_heard; /* [O] .calls at the announce */
    struct rq_ring ring;
    _Atomic uint64_t doorbells, timeouts; /* [A] the owner counts what woke it */
};

/* What a sleeper can watch. Both stay open until every sleeper that has used them is closed. */
struct rq_watched {
    int fd;       /* an epoll set; always the same one for a given sleeper */
    int doorbell; /* from rq_doorbell_open(), for one sleeper at a time */
};

/* Call on the thread that will sleep; @sleeper is zeroed or closed. It always opens.
 * Return: 0, or the negative errno with which a wanted ring was refused. */
int rq_sleeper_open(struct rq_sleeper *sleeper, bool want_ring);

/* The struct must stay in place: a late rq_sleeper_wake() is harmless, but reads it. */
void rq_sleeper_close(struct rq_sleeper *sleeper);

/* In a forked child: close the copies of its descriptors, if any, and touch nothing shared. */
void rq_sleeper_forget(struct rq_sleeper *sleeper);

/* Any thread. It turns false if the program installs a filter that denies io_uring. */
static inline bool rq_sleeper_has_ring(struct rq_sleeper *sleeper)
{
    return rq_load_relaxed(&sleeper->ring.is_usable);
}

static inline void rq_sleeper_announce(struct rq_sleeper *sleeper)
{
    /* A waker that sees the new nap counts its call after this read; see rq_sleeper_wake(). */
    sleeper->calls_heard = atomic_load(&sleeper->calls);
    atomic_store(&sleeper->nap, rq_load_relaxed(&sleeper->nap) + 1);
}

/* At most once for each announce. It may return early. @watched may be NULL; if not, the sleep
 * also ends when its set is readable. Return: whether that set may be readable. */
bool rq_sleeper_sleep(struct rq_sleeper *sleeper, uint64_t deadline,
                      const struct rq_watched *watched);

static inline void rq_sleeper_rise(struct rq_sleeper *sleeper)
{
    atomic_store(&sleeper->nap, rq_load_relaxed(&sleeper->nap) + 1);
}

/* Any thread. It makes a system call only if the owner sleeps and has not yet been woken. */
void rq_sleeper_wake(struct rq_sleeper *sleeper);

#endif
