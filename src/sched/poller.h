/* poller.h - fibers that wait for a descriptor to become ready. */
#ifndef RQ_SCHED_POLLER_H
#define RQ_SCHED_POLLER_H

#include "sched/state.h"

/* On a fiber: wait until @fd may be ready for one of @events. It can return 0 when it is not.
 * Return: 0 or a negative errno. */
int rq_poller_wait(rq_qos qos, int fd, unsigned events, uint64_t deadline);

/* A worker: push the fibers whose descriptors are ready. Return: how many descriptors were. */
int rq_poller_poll(struct rq_class *cls);

/* Whether fibers wait, and no sleeping worker would notice their descriptors. */
static inline bool rq_poller_is_unwatched(struct rq_class *cls)
{
    return rq_peek(&cls->poller.waiting) && !atomic_load(&cls->poller.watcher);
}

/* rq_ring_sleep() for an idle worker, which watches the descriptors too if no other does.
 * Return: whether it should poll. */
bool rq_poller_sleep(struct rq_worker *self, uint64_t deadline);

/* The supervisor, each tick. Return: whether it must keep ticking for the poller's sake. */
bool rq_poller_tend(struct rq_class *cls, uint64_t now);

/* Once the class has no workers, or in a forked child. */
void rq_poller_close(struct rq_class *cls);

#endif
