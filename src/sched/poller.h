/* poller.h - fibers that wait for a descriptor to become ready. */
#ifndef RQ_SCHED_POLLER_H
#define RQ_SCHED_POLLER_H

#include "sched/state.h"

/* Suspend @fiber, whose latest look at @fd found it not ready or left it so, until it may be ready
 * for one of @events. Return: 0, also when it is not, or a negative errno. It changes errno. */
int rq_poller_wait(struct rq_fiber *fiber, int fd, unsigned events, uint64_t deadline);

/* A worker: @fd may name another file than it did at its last wait. */
void rq_poller_distrust(int fd);

/* Add the fibers whose descriptors are ready to @self's list. Return: how many descriptors were. */
int rq_poller_poll(struct rq_worker *self);

/* Whether fibers wait, and no sleeping worker would notice their descriptors. */
static inline bool rq_poller_is_unwatched(struct rq_class *cls)
{
    return rq_load_relaxed(&cls->poller.waiting) && !atomic_load(&cls->poller.watcher);
}

/* rq_sleeper_sleep() for an idle worker, which watches the descriptors too if no other does.
 * Return: whether it should poll. */
bool rq_poller_sleep(struct rq_worker *self, uint64_t deadline);

/* The supervisor, each tick. Return: whether it must keep ticking for the poller's sake. */
bool rq_poller_tend(struct rq_class *cls, uint64_t now);

/* Once the class has no workers, or in a forked child. */
void rq_poller_close(struct rq_class *cls);

#endif
