/* runnable.h - what upper layers hand to the scheduler. */
#ifndef RQ_SCHED_RUNNABLE_H
#define RQ_SCHED_RUNNABLE_H

#include "base/inbox.h"

#include <ringq/types.h>

struct rq_worker;

/* Once pushed it cannot be taken back: it must stay valid until a worker calls .run. */
struct rq_runnable {
    struct rq_item item;
    /* Return: NULL, or what rq_lock_and_take_next() gave it, for the worker to run next. */
    struct rq_runnable *(*run)(struct rq_runnable *self, struct rq_worker *worker);
    /* 0 runs it on the worker's own stack. Else it runs on a fiber of 2^stack_order bytes, where
     * its tasks can be suspended; it must then take its worker from the subject after each. */
    uint8_t stack_order;
};

/* Have a worker of class @qos run it, even if that takes a new one because the others compute for
 * long. Any thread; it never waits for a thread of another class. */
void rq_sched_push(rq_qos qos, struct rq_runnable *runnable);

/* The same for work that has a worker already and could use one more: it waits for a free CPU. */
void rq_sched_push_helper(rq_qos qos, struct rq_runnable *runnable);

#endif
