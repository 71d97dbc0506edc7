/* poll_set.h - an epoll set, and the fibers that wait for its descriptors. One class's workers use
 * it. All leave errno changed. */
#ifndef RQ_SCHED_POLL_SET_H
#define RQ_SCHED_POLL_SET_H

#include "sched/fiber_state.h"

enum {
    RQ_EVENTS_PER_POLL = RQ_TUNED(128, 2)
};

/* How often rq_poll_set_audit() must be called while there is something to audit. */
#define RQ_AUDIT_EVERY_NS RQ_MS(8)

struct rq_poll_set;

/* It lives on the fiber's stack. */
struct rq_poll_waiter {
    struct rq_link link;
    struct rq_fiber *fiber;
    int fd;
    unsigned events;
};

/* Return: 0 or a negative errno. */
int rq_poll_set_open(struct rq_poll_set **set);
void rq_poll_set_close(struct rq_poll_set *set);

/* It is readable when some descriptor is ready. */
int rq_poll_set_fd(const struct rq_poll_set *set);

/* Begin the fiber's wait. Its latest look at the descriptor found it not ready, or left it so.
 * Return: 1 if it is to suspend, 0 if it should look again first, or a negative errno. */
int rq_poll_set_enlist(struct rq_poll_set *set, struct rq_poll_waiter *waiter);

/* After a wait that timed out. Return: false if it was picked after all. */
bool rq_poll_set_withdraw(struct rq_poll_set *set, struct rq_poll_waiter *waiter);

/* Add the fibers that can go on to @ready. Return: how many descriptors were ready. */
int rq_poll_set_collect(struct rq_poll_set *set, struct rq_chain *ready);

void rq_poll_set_audit(struct rq_poll_set *set, struct rq_chain *ready);

/* Any thread may call these two. The second says that @fd may now name another file. */
bool rq_poll_set_needs_audits(const struct rq_poll_set *set);
void rq_poll_set_distrust(struct rq_poll_set *set, int fd);

#endif
