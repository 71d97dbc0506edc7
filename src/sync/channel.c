/* channel.c - a ring of items and two wait queues, under one lock.
 *
 * A claimed waiter cannot leave before it is woken, so its item is copied straight to or from its
 * own memory, and it never touches the channel again. */
#include "sync/channel.h"

#include "base/options.h"

#include <ringq/memory.h>
#include <string.h>

_Static_assert(offsetof(rq_channel, lock) == 64, "the constants must fill one cache line");

static inline void copy_item(const rq_channel *channel, void *to, const void *from)
{
    if (rq_likely(channel->item_size == sizeof(void *))) /* the usual item, which needs no call */
        memcpy(to, from, sizeof(void *));
    else if (channel->item_size)
        memcpy(to, from, channel->item_size);
}

/* The functions from here to exchange() are called with the lock held. */
static inline uint32_t index_after(const rq_channel *channel, uint32_t places)
{
    uint32_t index = channel->oldest + places;
    return index < channel->capacity ? index : index - channel->capacity;
}

static inline void *item_at(rq_channel *channel, uint32_t index)
{
    return channel->items + (size_t)index * channel->item_size;
}

static inline void push(rq_channel *channel, const void *item)
{
    void *place = item_at(channel, index_after(channel, channel->count));
    rq_write_once(&channel->count, channel->count + 1);
    copy_item(channel, place, item);
}

static inline void pop(rq_channel *channel, void *item)
{
    void *place = item_at(channel, channel->oldest);
    channel->oldest = index_after(channel, 1);
    rq_write_once(&channel->count, channel->count - 1);
    copy_item(channel, item, place);
}

static struct rq_channel_waiter *waiter_of(struct rq_link *link)
{
    return rq_container_of(link, struct rq_channel_waiter, waiter.link);
}

/* A select that another case has ended withdraws only in its next turn. Until then, every call
 * would have to step over it and all like it. */
static RQ_NOINLINE void set_aside(rq_channel *channel, struct rq_list *queue, struct rq_link *link)
{
    rq_list_remove(queue, link);
    rq_list_append(&channel->leaving, link);
    waiter_of(link)->is_leaving = true;
}

/* End the oldest wait that is still open as a success. Return: its waiter, or NULL. */
static RQ_ALWAYS_INLINE struct rq_channel_waiter *claim(rq_channel *channel, bool senders,
                                                        struct rq_wakes *wakes)
{
    struct rq_list *queue = &channel->waiters[senders];
    for (struct rq_link *link; rq_unlikely(link = queue->first); set_aside(channel, queue, link))
        if (rq_likely(rq_waiter_claim(rq_waiter_of(link), queue, wakes)))
            return waiter_of(link);
    return NULL;
}

static bool has_open_wait(rq_channel *channel, bool senders, const struct rq_strand *but_for)
{
    rq_list_each (link, &channel->waiters[senders]) {
        if (!rq_waiter_is_open(rq_waiter_of(link)))
            set_aside(channel, &channel->waiters[senders], link);
        else if (rq_waiter_of(link)->strand != but_for)
            return true;
    }
    return false;
}

static RQ_ALWAYS_INLINE int give(rq_channel *channel, const void *item, struct rq_wakes *wakes)
{
    if (rq_unlikely(channel->is_closed))
        return -EPIPE;
    struct rq_channel_waiter *receiver = claim(channel, false, wakes);
    if (receiver)
        copy_item(channel, receiver->item, item);
    else if (rq_likely(channel->count < channel->capacity))
        push(channel, item);
    else
        return RQ_NOT_READY;
    return 0;
}

static RQ_ALWAYS_INLINE int take(rq_channel *channel, void *item, struct rq_wakes *wakes)
{
    struct rq_channel_waiter *sender = claim(channel, true, wakes);
    if (rq_likely(channel->count)) {
        pop(channel, item);
        if (sender)
            push(channel, sender->item);
    } else if (sender) {
        copy_item(channel, item, sender->item);
    } else {
        return channel->is_closed ? -EPIPE : RQ_NOT_READY;
    }
    return 0;
}

/* Return: 0, -EPIPE or RQ_NOT_READY. */
static RQ_ALWAYS_INLINE int exchange(rq_channel *channel, bool sends, void *item,
                                     struct rq_wakes *wakes)
{
    return sends ? give(channel, item, wakes) : take(channel, item, wakes);
}

int rq_channel_try(rq_channel *channel, bool sends, void *item)
{
    struct rq_wakes wakes = {0};
    rq_lock(&channel->lock);
    int result = exchange(channel, sends, item, &wakes);
    rq_unlock(&channel->lock);
    rq_wake(&wakes);
    return result;
}

bool rq_channel_join(rq_channel *channel, bool sends, struct rq_wait *wait,
                     struct rq_channel_waiter *waiter)
{
    rq_lock(&channel->lock);
    bool waits = channel->count == (sends ? channel->capacity : 0) && !channel->is_closed &&
                 !has_open_wait(channel, !sends, wait->strand);
    if (waits)
        rq_wait_join(wait, &waiter->waiter, &channel->waiters[sends]);
    rq_unlock(&channel->lock);
    return waits;
}

void rq_channel_withdraw(rq_channel *channel, bool sends, struct rq_channel_waiter *waiter)
{
    struct rq_wakes wakes = {0};
    rq_lock(&channel->lock);
    rq_list_remove(waiter->is_leaving ? &channel->leaving : &channel->waiters[sends],
                   &waiter->waiter.link);
    rq_waiters_claim(&channel->destroyer, 1, &wakes);
    rq_unlock(&channel->lock);
    rq_wake(&wakes);
}

/* Called with the lock held, and releases it. Senders and receivers share this, and reach it by a
 * tail call: the CPU predicts a resumed fiber's returns from the calls of the one before it. */
static RQ_NOINLINE int wait_for_peer(rq_channel *channel, bool sends, void *item, uint64_t deadline)
{
    struct rq_wait wait;
    struct rq_channel_waiter self = {.item = item};
    rq_wait_begin(&wait, sends ? "room in a channel" : "an item of a channel",
                  RQ_WAIT_STOPPABLE | (sends ? 0 : RQ_WAIT_FOR_INPUT));
    rq_wait_join(&wait, &self.waiter, &channel->waiters[sends]);
    rq_unlock(&channel->lock);
    int err = rq_wait_sleep(&wait, deadline);
    if (rq_unlikely(err))
        rq_channel_withdraw(channel, sends, &self);
    return rq_unlikely(self.result) ? rq_channel_explain_closed() : err;
}

static RQ_ALWAYS_INLINE int transfer(rq_channel *channel, bool sends, void *item, uint64_t deadline)
{
    int result = rq_channel_check(channel, item);
    if (result || (result = rq_channel_begin_call(deadline)))
        return result;
    struct rq_wakes wakes = {0};
    rq_lock(&channel->lock);
    result = exchange(channel, sends, item, &wakes);
    if (result == RQ_NOT_READY && deadline)
        return wait_for_peer(channel, sends, item, deadline);
    rq_unlock(&channel->lock);
    rq_wake(&wakes);
    if (rq_likely(!result))
        return 0;
    return result == -EPIPE ? rq_channel_explain_closed() : rq_wait_explain(-ETIMEDOUT);
}

int rq_channel_send(rq_channel *channel, const void *item, uint64_t deadline_ns)
{
    return transfer(channel, true, (void *)item, deadline_ns);
}

int rq_channel_receive(rq_channel *channel, void *item, uint64_t deadline_ns)
{
    return transfer(channel, false, item, deadline_ns);
}

int rq_channel_create_sized(rq_channel **channel, const rq_channel_opts *opts, size_t opts_size)
{
    if (!channel)
        return rq_fail(EINVAL, "the place for the channel is NULL");
    *channel = NULL;
    rq_channel_opts copy;
    int err = rq_options_read(&opts, opts_size, &copy);
    if (err)
        return err;
    if (opts->item_size > RQ_CHANNEL_ITEM_MAX)
        return rq_failf(EINVAL, "item_size is %zu, above RQ_CHANNEL_ITEM_MAX", opts->item_size);
    size_t most = RQ_CHANNEL_CAPACITY_MAX / rq_max(opts->item_size, 1);
    if (opts->capacity > most)
        return rq_failf(EINVAL, "capacity is %zu, and at most %zu such items fit in a channel",
                        opts->capacity, most);

    /* Whole cache lines, so that two channels share none. */
    size_t size = (sizeof **channel + opts->capacity * opts->item_size + 63) & ~(size_t)63;
    if (!(*channel = rq_alloc(size)))
        return rq_fail(ENOMEM, "no memory for the channel");
    **channel = (rq_channel){.generation = rq_runtime.generation,
                             .item_size = (uint32_t)opts->item_size,
                             .capacity = (uint32_t)opts->capacity,
                             .on_drop = opts->on_drop,
                             .context = opts->context};
    return 0;
}

int rq_channel_close(rq_channel *channel)
{
    int err = rq_check_object(channel, generation, "channel");
    if (err)
        return err;
    struct rq_wakes wakes = {0};
    rq_lock(&channel->lock);
    rq_write_once(&channel->is_closed, true);
    for (int senders = 0; senders < 2; senders++)
        for (struct rq_channel_waiter *waiter; (waiter = claim(channel, senders, &wakes));)
            waiter->result = -EPIPE;
    rq_unlock(&channel->lock);
    rq_wake(&wakes);
    return 0;
}

int rq_channel_destroy(rq_channel *channel)
{
    int err = channel ? rq_check_object(channel, generation, "channel") : 0;
    if (err || !channel)
        return err;
    rq_lock(&channel->lock);
    bool is_busy = has_open_wait(channel, false, NULL) || has_open_wait(channel, true, NULL);
    while (!is_busy && channel->leaving.first)
        rq_wait_in(&channel->destroyer, &channel->lock,
                   (struct rq_wait){.what = "callers to leave a channel"}, RQ_FOREVER);
    rq_unlock(&channel->lock);
    if (is_busy)
        return rq_fail(EBUSY, "someone is waiting on the channel");

    for (uint32_t i = 0; channel->on_drop && i < channel->count; i++)
        channel->on_drop(item_at(channel, index_after(channel, i)), channel->context);
    rq_free(channel);
    return 0;
}
