/* follower.h - an entry in a task's wait queue that gets a callback instead of a wake-up. */
#ifndef RQ_QUEUE_FOLLOWER_H
#define RQ_QUEUE_FOLLOWER_H

#include "sched/task/wait.h"

struct rq_follower {
    struct rq_waiter waiter;
    void (*notify)(struct rq_follower *self);
    struct rq_standing_loan *loan; /* or NULL */
    uint8_t qos;                   /* what it lends the task */
    bool is_behind_caller;         /* the outcome cannot come before that of rq_follow()'s caller */
};

#endif
