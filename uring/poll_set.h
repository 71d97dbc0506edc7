/* poll_set.h - an epoll set that tells each watch when its descriptor may be ready.
 *
 * Any thread may make any call. They return a negative errno, and leave errno changed. */
#ifndef RQ_URING_POLL_SET_H
#define RQ_URING_POLL_SET_H

#include "base/list.h"
#include "base/tuning.h"

#include <stdatomic.h>

enum {
    RQ_EVENTS_PER_POLL = RQ_TUNED(128, 2)
};

struct rq_poll_set;

enum rq_watch_kind {
    RQ_WATCH_READER, /* only the oldest reader is told, so one message wakes one of many */
    RQ_WATCH_WRITER, /* likewise */
    RQ_WATCH_EVERY,  /* told of every event */
    RQ_WATCH_KINDS
};

/* A number that is sure to name one file until it is adopted anew, so that its registration can
 * stand from one watch to the next. The owner has found the file not ready since it read .seen. */
struct rq_adopted {
    unsigned adoption; /* differs for each file that has had the number; 0 if this is not known */
    unsigned seen;
    atomic_uint *count; /* every set adds 1 for each event; it outlives them */
};

/* The owner sets the fields up to .notify. After one event, a watch is sure of further ones only
 * once it has been renewed. A watch is lost when its number turns out to name another file, or
 * none. */
struct rq_poll_watch {
    int fd;
    enum rq_watch_kind kind;
    unsigned events; /* poll()'s; POLLERR and POLLHUP come unasked, and POLLNVAL if it is lost */
    struct rq_adopted adopted;
    /* It runs under a lock of the set. @context is that of the call that found the event. */
    void (*notify)(struct rq_poll_watch *watch, unsigned events, void *context);
    struct rq_poll_entry *entry;
    struct rq_link link;
    bool is_lost;
};

int rq_poll_set_open(struct rq_poll_set **result);

/* Also in a forked child. */
void rq_poll_set_close(struct rq_poll_set *set);

/* It is readable when some descriptor is ready. */
int rq_poll_set_fd(const struct rq_poll_set *set);

/* The pins of the calls that use this set. */
struct rq_pins *rq_poll_set_pins(struct rq_poll_set *set);

/* Notify the watches that have events, without blocking. Return: how many descriptors had. */
int rq_poll_set_collect(struct rq_poll_set *set, void *context);

/* What holds already counts as an event. Return: 0; -EPERM if the file cannot be polled. */
int rq_poll_set_add(struct rq_poll_set *set, struct rq_poll_watch *watch, void *context);
void rq_poll_set_remove(struct rq_poll_set *set, struct rq_poll_watch *watch, void *context);

/* Give POLLNVAL to the RQ_WATCH_EVERY watches of @fd that have this @notify. They stay in the set.
 */
void rq_poll_set_warn(struct rq_poll_set *set, int fd,
                      void (*notify)(struct rq_poll_watch *, unsigned, void *), void *context);

/* Both return false if the watch is lost. The second asks the kernel whether it is. */
bool rq_poll_set_renew(struct rq_poll_set *set, struct rq_poll_watch *watch, void *context);
bool rq_poll_set_verify(struct rq_poll_set *set, struct rq_poll_watch *watch, void *context);

/* dup() for a process that has no descriptor free. The set keeps one spare, which the calling
 * thread has to itself until it gives it back. Return: the copy. */
int rq_poll_set_borrow_spare(struct rq_poll_set *set, int fd);
void rq_poll_set_return_spare(struct rq_poll_set *set);

#endif
