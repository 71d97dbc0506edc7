/* runnable.h - a piece of work for a worker, such as "run this queue's tasks for a while". */
#ifndef RQ_SCHED_CORE_RUNNABLE_H
#define RQ_SCHED_CORE_RUNNABLE_H

#include "base/inbox.h"

#include <ringq/types.h>

/* Once pushed it cannot be taken back: it must stay valid until a worker calls .run. */
struct rq_runnable {
    struct rq_item item;
    /* Return: NULL, or a runnable that the worker must run next. */
    struct rq_runnable *(*run)(struct rq_runnable *self);
    /* With 0 it runs on the worker's own stack, else on a fiber of 2^stack_order bytes. */
    uint8_t stack_order;
};

static inline struct rq_runnable *rq_runnable_of(struct rq_item *item)
{
    return item ? rq_container_of(item, struct rq_runnable, item) : NULL;
}

/* Have a worker of class @qos run it, even if that takes a new one because the others compute for
 * long. Any thread may call this, and it never waits for a thread of another class. */
void rq_sched_push(rq_qos qos, struct rq_runnable *runnable);

/* The same for a helper: work that has a worker already, and waits for a free CPU to get more. */
void rq_sched_push_helper(rq_qos qos, struct rq_runnable *runnable);

#endif
