/* follower.h - stands among a task's waiters, but is told of the outcome instead of woken. */
#ifndef RQ_QUEUE_FOLLOWER_H
#define RQ_QUEUE_FOLLOWER_H

#include "sched/task/wait.h"

struct rq_follower {
    struct rq_waiter waiter;
    void (*notify)(struct rq_follower *self);
    bool is_behind_caller; /* the outcome cannot come before that of rq_follow()'s caller */
};

#endif
