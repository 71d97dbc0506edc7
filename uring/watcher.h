/* watcher.h - one thread's wait for any of many descriptors, or for a deadline. It is for a process
 * that has no runtime. With a ring, the deadline is a timeout SQE. */
#ifndef RQ_URING_WATCHER_H
#define RQ_URING_WATCHER_H

#include "uring/sleeper.h"

struct rq_watcher {
    struct rq_sleeper sleeper;
    struct rq_watched watched;
};

/* @watcher is zeroed. Both return 0 or a negative errno. */
int rq_watcher_open(struct rq_watcher *watcher, bool want_ring);
int rq_watcher_add(struct rq_watcher *watcher, int fd, uint64_t tag);

/* Call it before the descriptor is closed. */
void rq_watcher_remove(struct rq_watcher *watcher, int fd);

/* Return: true with the tag of one readable descriptor; false at @deadline, or earlier. */
bool rq_watcher_wait(struct rq_watcher *watcher, uint64_t deadline, uint64_t *tag);

/* In a forked child: close the copies of its descriptors. */
void rq_watcher_forget(struct rq_watcher *watcher);

#endif
