/* waiter.h - what a caller does while it waits on a batch. */
#ifndef RQ_BATCH_WAITER_H
#define RQ_BATCH_WAITER_H

#include "batch/internal.h"

enum rq_batch_goal {
    RQ_AWAIT_ALL,  /* every outcome is collected */
    RQ_AWAIT_ONE,  /* it has collected one, or there is none left */
    RQ_AWAIT_ROOM, /* the batch is closed or not full */
    /* The last two are a destroy's. They report no progress, and nothing cuts them short. */
    RQ_AWAIT_DRAINED, /* as ALL */
    RQ_AWAIT_END,     /* as ALL, and no worker is engaged */
};

struct rq_batch_wait {
    enum rq_batch_goal goal;
    uint64_t deadline;
    rq_unit_outcome *outcome; /* for RQ_AWAIT_ONE */
    /* The rest start as zero. */
    bool collected;
    bool ended; /* by a callback */
    bool left_permit;
    bool is_poll; /* it timed out at once, on a batch that may need that permit */
};

/* All three need the lock. */

/* Whether the caller is one of the batch's units or callbacks. */
bool rq_batch_is_caller_within(const rq_batch *batch);

/* Return: 0 if the caller may wait on the batch, else an error with its cause. */
int rq_batch_check_waiter(const rq_batch *batch);

/* Return: 0 if the goal is reached; either way with the lock. */
int rq_batch_await(rq_batch *batch, struct rq_batch_wait *wait);

/* After rq_batch_await(), without the lock. */
void rq_batch_end_wait(const rq_batch *batch, const struct rq_batch_wait *wait);

#endif
