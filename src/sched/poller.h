/* poller.h - fibers that wait for a descriptor to become ready. */
#ifndef RQ_SCHED_POLLER_H
#define RQ_SCHED_POLLER_H

#include "sched/state.h"

/* Around a fiber's wait for a descriptor. Return: 0 or a negative errno; it changes errno. */
int rq_poller_enter(rq_qos qos, struct rq_poll_set **set);
void rq_poller_leave(rq_qos qos);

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
