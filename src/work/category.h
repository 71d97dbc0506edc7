/* category.h - named categories, and the seats with which one limits its batches together.
 *
 * A worker runs units only while it has a seat. Everything below is under the category's lock,
 * which is never held together with another. */
#ifndef RQ_WORK_CATEGORY_H
#define RQ_WORK_CATEGORY_H

#include "sched/park.h"

#include <ringq/batch.h>

struct rq_category {
    struct rq_category *next; /* constant, as are the options and the name */
    rq_category_opts opts;
    struct rq_lock lock;
    int seated;
    struct rq_list line;   /* the shares that have claims */
    atomic_bool contended; /* a hint that .line is not empty */
    uint64_t least_used;   /* a newcomer's .used_ns, so that idleness earns no credit */
    char name[];
};

/* One batch's standing in its category. */
struct rq_share {
    struct rq_category *category; /* constant; NULL if there is no limit */
    struct rq_link link;
    struct rq_list claims;
    int seated;
    uint64_t used_ns;
};

/* One worker's seat, or its claim to one. */
struct rq_seat {
    struct rq_share *share;
    struct rq_link link;
    bool returning;          /* its worker is within a unit */
    struct rq_list returner; /* where that waits */
    uint64_t since;
    bool held;
};

/* Return: NULL if there is none. */
struct rq_category *rq_category_find(const char *name);

/* Return: whether @seat is held now. If not it is in line, and one of the next two calls will
 * return it to someone, who must then set its worker going. */
bool rq_seat_claim(struct rq_seat *seat);

/* Give up @seat if it is held. Return: a claim that got it, or NULL. */
struct rq_seat *rq_seat_leave(struct rq_seat *seat);

/* Between units. Return: @seat if its worker may go on. Otherwise it is in line, and the result is
 * as rq_seat_leave()'s. */
struct rq_seat *rq_seat_offer(struct rq_seat *seat);

/* Within a unit that has left @seat: wait for one, but take one too many rather than pass
 * @deadline. */
void rq_seat_regain(struct rq_seat *seat, uint64_t deadline);

/* Take one claim of a worker that has no unit out of line. Return: it, or NULL. */
struct rq_seat *rq_share_withdraw(struct rq_share *share);

#endif
