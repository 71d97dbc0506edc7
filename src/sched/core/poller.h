/* poller.h - sees to it that some worker reads a class's poll set while anyone waits on it. */
#ifndef RQ_SCHED_CORE_POLLER_H
#define RQ_SCHED_CORE_POLLER_H

#include <ringq/types.h>

struct rq_poll_set;
struct rq_worker;

/* Around a wait for a descriptor. The program's threads use the default class, and keep the runtime
 * running meanwhile. Return: the class, or a negative errno; it changes errno. */
int rq_poller_enter(struct rq_poll_set **set);
void rq_poller_leave(rq_qos qos);

/* The same in any class, for a caller that keeps the runtime running. Return: 0 or a negative
 * errno. */
int rq_poller_enter_class(rq_qos qos, struct rq_poll_set **set);
void rq_poller_leave_class(rq_qos qos);

/* Whether anyone waits or has just done so, and no sleeping worker would notice their descriptors.
 */
bool rq_poller_is_unwatched(rq_qos qos);

/* A worker: wake the strands whose descriptors are ready. Return: how many descriptors were. */
int rq_poller_poll(rq_qos qos);

/* An idle worker sleeps, and watches the set if no other does. Return: whether it should poll. */
bool rq_poller_sleep(struct rq_worker *worker, uint64_t deadline);

/* The supervisor, each tick. Return: whether it must keep ticking for the poller's sake. */
bool rq_poller_tend(rq_qos qos);

/* Once the class has no workers, or in a forked child. */
void rq_poller_close(rq_qos qos);

#endif
