/* channel.h - the steps of a send or a receive, which a select takes on several channels. */
#ifndef RQ_SYNC_CHANNEL_H
#define RQ_SYNC_CHANNEL_H

#include "sched/core/lifecycle.h"
#include "sched/task/context.h"
#include "sched/task/wait.h"

#include <ringq/channel.h>

/* A waiting send or receive. Whoever claims it copies the item, or sets the result. */
struct rq_channel_waiter {
    struct rq_waiter waiter;
    void *item;
    int result;      /* 0, until a close makes it -EPIPE */
    bool is_leaving; /* it is in the channel's list of that name */
};

/* Only channel.c and the functions below touch these. The call that finds a waiter finishes the
 * waiter's call too. So receivers wait only while it is empty, and senders only while it is full.
 * Fields: [C] constant   [L] under .lock   [P] likewise, but read without it as a hint */
struct rq_channel {
    uint16_t generation; /* [C], as are the rest of this line, which CPUs can therefore share */
    uint32_t item_size, capacity;
    void (*on_drop)(void *item, void *context);
    void *context;
    char rest_of_line[32]; /* not _Alignas: rq_alloc() puts only blocks up to 64 KiB on a line */

    struct rq_lock lock;
    bool is_closed;            /* [P] */
    uint32_t count;            /* [P] */
    uint32_t oldest;           /* [L] an index into .items, which is a ring */
    struct rq_list waiters[2]; /* [L] receivers and senders, oldest first */
    struct rq_list leaving;    /* [L] waiters whose waits have ended in another way */
    struct rq_list destroyer;  /* [L] it waits for that to empty */
    _Alignas(16) char items[]; /* [L] */
};

/* A step's result when the call would have to wait. It is above every result of a case. */
enum {
    RQ_NOT_READY = INT32_MAX
};

/* Return: 0, -EINVAL or -ESTALE. */
static inline int rq_channel_check(const rq_channel *channel, const void *item)
{
    int err = rq_check_object(channel, generation, "channel");
    return err || rq_likely(item) || !channel->item_size ? err
                                                         : rq_fail(EINVAL, "the item is NULL");
}

/* Without the lock. Return: false only if the call would have had to wait just now. */
static inline bool rq_channel_may_be_ready(const rq_channel *channel, bool sends)
{
    return rq_read_once(&channel->count) != (sends ? channel->capacity : 0) || !channel->capacity ||
           rq_read_once(&channel->is_closed);
}

/* What every send, receive and select begins with. Return: 0, or why the caller must not go on. */
static RQ_ALWAYS_INLINE int rq_channel_begin_call(uint64_t deadline)
{
    if (rq_likely(deadline))
        rq_yield_if_due(RQ_TASKS_PER_SLICE);
    return rq_check_stop();
}

/* Return: 0, -EPIPE with no cause recorded, or RQ_NOT_READY. */
int rq_channel_try(rq_channel *channel, bool sends, void *item);

/* Add @waiter, whose item and result are set, to an open @wait. Return: false if the call need not
 * wait. */
bool rq_channel_join(rq_channel *channel, bool sends, struct rq_wait *wait,
                     struct rq_channel_waiter *waiter);

/* For a waiter that has joined and was not claimed, once its wait has ended. */
void rq_channel_withdraw(rq_channel *channel, bool sends, struct rq_channel_waiter *waiter);

/* Return: -EPIPE, with its cause recorded. */
static inline int rq_channel_explain_closed(void)
{
    return rq_fail(EPIPE, "the channel is closed");
}

#endif
