/* category.h - named categories, and the permits with which one limits its batches together.
 *
 * A worker runs units only while it has a permit. Everything below is under the category's lock,
 * which is never held together with another. */
#ifndef RQ_BATCH_CATEGORY_H
#define RQ_BATCH_CATEGORY_H

#include "sched/task/wait.h"

#include <ringq/batch.h>

struct rq_category {
    struct rq_category *next; /* constant, as are the options and the name */
    rq_category_opts opts;
    struct rq_lock lock;
    int permits_held;
    struct rq_list wait_queue; /* the shares that have claims */
    atomic_bool contended;     /* a hint that .wait_queue is not empty */
    uint64_t least_used;       /* a newcomer's .used_ns, so that idleness earns no credit */
    char name[];
};

/* One batch's share of its category's permits. */
struct rq_share {
    struct rq_category *category; /* constant; NULL if there is no limit */
    struct rq_link link;
    struct rq_list claims;
    int permits_held;
    uint64_t used_ns;
};

/* One worker's permit, or its claim to one. */
struct rq_permit {
    struct rq_share *share;
    struct rq_link link;
    bool returning;          /* its worker is within a unit */
    struct rq_list returner; /* the wait queue in which that unit sleeps */
    uint64_t since;
    bool held;
};

/* Return: NULL if there is none. */
struct rq_category *rq_category_find(const char *name);

/* Return: whether @permit is held now. If not, it is queued. One of the next two calls will then
 * return it to some caller, who must start its worker. */
bool rq_permit_claim(struct rq_permit *permit);

/* Give up @permit if it is held. Return: a claim that got it, or NULL. */
struct rq_permit *rq_permit_leave(struct rq_permit *permit);

/* Between units. Return: @permit if its worker may go on. Otherwise it is queued, and the result is
 * as rq_permit_leave()'s. */
struct rq_permit *rq_permit_offer(struct rq_permit *permit);

/* Within a unit that has left @permit: wait for one, but take one too many rather than pass
 * @deadline. */
void rq_permit_regain(struct rq_permit *permit, uint64_t deadline);

/* Dequeue one claim of a worker that is not within a unit. Return: it, or NULL. */
struct rq_permit *rq_share_withdraw(struct rq_share *share);

#endif
