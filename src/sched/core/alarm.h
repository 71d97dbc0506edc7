/* alarm.h - the one mechanism for deadlines: a set of alarms, each of which fires once.
 *
 * A class's workers own its set, and one for each worker's timeouts. The supervisor owns two, for
 * limits. Only an owner takes a set's lock. Any other thread leaves its alarm in the set's inbox,
 * so that no class ever waits for another. */
#ifndef RQ_SCHED_CORE_ALARM_H
#define RQ_SCHED_CORE_ALARM_H

#include "base/heap.h"
#include "base/lock.h"
#include "sched/core/runnable.h"

#define RQ_ALARM_IN_INBOX UINT64_C(1)

/* Zero is an alarm that is not armed. */
struct rq_alarm {
    struct rq_runnable runnable; /* for the set's owner to run, once it has fired */
    /* Unless this is NULL, it adds any runnables to @due instead. It must not block. */
    void (*fire)(struct rq_alarm *self, uint64_t now, struct rq_chain *due);
    struct rq_heap_node node;
    struct rq_item item;  /* in the inbox */
    _Atomic uint64_t due; /* 0 while not armed; else a time, perhaps with RQ_ALARM_IN_INBOX */
};

struct rq_alarms {
    struct rq_lock lock; /* for .heap and .armed */
    struct rq_heap heap;
    uint64_t armed;
    struct rq_inbox inbox;
    /* No alarm is due before this; start it at RQ_FOREVER. Workers read it on every turn. */
    RQ_OWN_LINE _Atomic uint64_t next;
};

/* Any thread: have an armed @alarm fire by @when. With @arms, one that is not armed is armed. The
 * caller must then see that an owner wakes for the set's .next. Return: whether that has changed.
 */
bool rq_alarm_advance(struct rq_alarms *set, struct rq_alarm *alarm, uint64_t when, bool arms);

/* The rest are an owner's. These two are for an alarm that no other thread is advancing. */
void rq_alarm_arm(struct rq_alarms *set, struct rq_alarm *alarm, uint64_t when);
void rq_alarm_cancel(struct rq_alarms *set, struct rq_alarm *alarm);

/* Make due at once all the alarms whose runnables have the function @run. */
void rq_alarms_hasten(struct rq_alarms *set, struct rq_runnable *(*run)(struct rq_runnable *self));

/* Fire up to @most alarms that are due at @now, or fewer that give as many runnables. Return: their
 * runnables. */
struct rq_chain rq_alarms_fire(struct rq_alarms *set, uint64_t now, size_t most);

#endif
