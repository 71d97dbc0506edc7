/* channels.h - shorthand for the tests of channels and select. Items are ints unless they say. */
#ifndef TESTS_SYNC_CHANNELS_H
#define TESTS_SYNC_CHANNELS_H

#include "actors.h"
#include "sync/channel.h"

#define RECEIVE(from, to) ((rq_case){.kind = RQ_CASE_RECEIVE, .channel = (from), .item = (to)})
#define SEND(to, from) ((rq_case){.kind = RQ_CASE_SEND, .channel = (to), .item = (from)})

static inline rq_channel *int_channel(size_t capacity)
{
    rq_channel *channel;
    assert_ok(rq_channel_create(
        &channel, &(rq_channel_opts){.item_size = sizeof(int), .capacity = capacity}));
    return channel;
}

static inline void put(rq_channel *channel, int item)
{
    assert_ok(rq_channel_send(channel, &item, patiently()));
}

static inline int get(rq_channel *channel)
{
    int item;
    assert_ok(rq_channel_receive(channel, &item, patiently()));
    return item;
}

/** As waiters_of(), for a channel. */
static inline int waiters_at(rq_channel *channel)
{
    int count = 0;
    while (atomic_exchange(&channel->lock.held, 1))
        sched_yield();
    for (int sends = 0; sends < 2; sends++)
        rq_list_each (link, &channel->waiters[sends])
            count++;
    rq_list_each (link, &channel->leaving)
        count++;
    atomic_store(&channel->lock.held, 0);
    return count;
}

static inline void start_waiting_at(struct actor *actor, enum kind kind, rq_fn body, void *arg,
                                    rq_channel *channel)
{
    int earlier = waiters_at(channel);
    start(actor, kind, body, arg);
    WAIT_UNTIL(waiters_at(channel) > earlier);
}

#endif
