/* Channels, and a wait for the first of several things.
 *
 * A channel carries items of one size, by copy and in order, from any number of senders to any
 * number of receivers. Fibers, tasks on threads and the program's own threads can share one, and it
 * needs no runtime. Waiting senders, and waiting receivers, are served in order of arrival. What a
 * sender wrote before its send is visible to whoever receives the item.
 *
 * A send, a receive and a select either happen whole or fail with nothing sent or taken. A past
 * deadline tries once, and a deadline of 0 also never suspends a fiber. A caller that has been
 * stopped fails even if it need not wait. A channel made before fork() gives the child -ESTALE. */
#ifndef RINGQ_CHANNEL_H
#define RINGQ_CHANNEL_H

#include <ringq/clock.h>
#include <ringq/types.h>

#include <poll.h>

/** The largest item, in bytes. To pass more, send a pointer. */
#define RQ_CHANNEL_ITEM_MAX 65536

/** The most that a channel's capacity, and its capacity times its item size, can be. */
#define RQ_CHANNEL_CAPACITY_MAX 1073741824

/** The most cases of one select. */
#define RQ_SELECT_MAX 4096

typedef struct rq_channel rq_channel;

typedef struct rq_channel_opts {
    size_t item_size; /**< 0 makes a channel of bare signals, whose item pointers may be NULL */
    size_t capacity;  /**< items that it holds; with 0, each send waits for its receiver */
    /** rq_channel_destroy() calls it with the address of each item that is left, oldest first. */
    void (*on_drop)(void *item, void *context);
    void *context;
} rq_channel_opts;

RQ_API int rq_channel_create_sized(rq_channel **channel, const rq_channel_opts *opts,
                                   size_t opts_size);

/**
 * Make a channel, with all the memory that it will need. *@p channel is NULL after a failure.
 * Return: 0, -EINVAL if a size is above its limit, or -ENOMEM.
 */
static inline int rq_channel_create(rq_channel **channel, const rq_channel_opts *opts)
{
    return rq_channel_create_sized(channel, opts, sizeof *opts);
}

/**
 * Copy the item at @p item to a waiting receiver, or else into the channel.
 * Blocking: until there is a receiver or room, or @p deadline_ns. A fiber is suspended.
 * Return: 0           it was sent; after any other result it is still the caller's
 *         -EPIPE      the channel is closed
 *         -ETIMEDOUT  the deadline passed, or that of the caller's scope
 *         -ECANCELED  the caller was stopped
 */
RQ_API int rq_channel_send(rq_channel *channel, const void *item, uint64_t deadline_ns);

/**
 * Move the oldest item to @p item, which a failure leaves untouched.
 * Blocking: until there is one, or @p deadline_ns. A fiber is suspended. The process-wide watchdog
 *           limit leaves this wait out, as it does a wait for a descriptor.
 * Return: 0           @p item holds it
 *         -EPIPE      the channel is closed and empty
 *         -ETIMEDOUT  the deadline passed, or that of the caller's scope
 *         -ECANCELED  the caller was stopped
 */
RQ_API int rq_channel_receive(rq_channel *channel, void *item, uint64_t deadline_ns);

/**
 * Refuse further sends, and end every wait on @p channel with -EPIPE. The items that it holds can
 * still be received. Anyone may close a channel, any number of times.
 */
RQ_API int rq_channel_close(rq_channel *channel);

/**
 * Give the items that are left to `on_drop`, and free @p channel. NULL is ignored.
 * Threads:  no call may use it afterwards. A send, receive or close whose effect the caller has
 * seen need not have returned yet; a select must have, unless it was already asleep. Blocking: only
 * while a call whose wait has ended leaves the channel. Return: 0, or -EBUSY if someone still waits
 * on it. Then nothing has changed: close it first.
 */
RQ_API int rq_channel_destroy(rq_channel *channel);

/** What a case waits for, with the fields that it uses and the `result` that it gets. */
typedef enum rq_case_kind {
    RQ_CASE_NONE,    /**< nothing: the case is switched off */
    RQ_CASE_RECEIVE, /**< `channel`, `item`: 0 or -EPIPE, as from rq_channel_receive() */
    RQ_CASE_SEND,    /**< `channel`, `item`: 0 or -EPIPE, as from rq_channel_send() */
    RQ_CASE_POLL,    /**< `fd`, `events`: the events that hold, or -EBADF, as from rq_poll() */
    RQ_CASE_TASK,    /**< `task`: 0 if it ran, -ECANCELED if dropped, as from rq_task_wait() */
} rq_case_kind;

/** One of the things that rq_select() waits for. Cases come in arrays, so this never grows. */
typedef struct rq_case {
    rq_case_kind kind;
    int result; /**< set in the case that happened, and in no other */
    rq_channel *channel;
    void *item;
    rq_task *task;
    int fd;
    int events;
} rq_case;

/**
 * Wait until one of @p count cases can happen, and make exactly that one happen. Of those that are
 * ready, each is equally likely. A closed channel is ready, as are a finished task and a descriptor
 * that is not open. Several cases may name one channel, descriptor or task, but a select never
 * receives its own send. With no case switched on, it waits for the deadline or a stop.
 *
 * A descriptor must stay open meanwhile. A thread that waits for one relies on a worker: of its own
 * class, or for one of the program's threads of the default class. That starts the runtime, and
 * rq_shutdown() waits for the call.
 * Blocking: until then or @p deadline_ns. A fiber is suspended.
 * Priority: each task that it waits for runs at the caller's priority, if that is higher.
 * Return: the index of the case, whose `result` is set. Otherwise none has happened:
 *         -ETIMEDOUT  the deadline passed, or that of the caller's scope
 *         -ECANCELED  the caller was stopped
 *         -EINVAL     a case is malformed, or @p count is above RQ_SELECT_MAX
 *         -EDEADLK    none was ready, and one's task cannot finish before the caller
 *         -EAGAIN     a case needs a worker, but every task of the class is waiting, and no thread
 *                     or stack can be had
 *         -ENOMEM     memory is short, which matters only for descriptors or over 8 cases
 *         -EMFILE     or another error of the kernel's: a descriptor could not be watched
 */
RQ_API int rq_select(rq_case *cases, size_t count, uint64_t deadline_ns);

#endif
