/* share.h - a tree that divides slots by weighted use. It knows nothing of queues or locks.
 *
 * Each share counts the time that it has used, divided by its weight. A free slot goes down the
 * tree, at each level to the share that has work, is under its limit, and has used least. */
#ifndef RQ_QUEUE_SHARE_H
#define RQ_QUEUE_SHARE_H

#include "base/heap.h"

/* Its owner sets the first three, and the rest begin as zero. */
struct rq_share {
    struct rq_share *parent;
    uint32_t weight;
    uint32_t limit; /* of .held */

    uint32_t held;            /* slots, with those of the shares below */
    uint32_t remainder;       /* nanoseconds that .used has no unit for yet */
    uint64_t used;            /* comparable only with its siblings' */
    uint64_t front;           /* the most that a child had used when it got a slot */
    struct rq_heap ready;     /* the children that could take a slot */
    struct rq_heap_node node; /* in its parent's */
    bool wants;               /* a leaf has work for another slot */
    bool is_busy;             /* it has work or slots */
};

struct rq_share_tree {
    struct rq_share root;
    uint64_t advance_ns; /* what each held slot counts for, since its time is not known yet */
    uint64_t changes;    /* orders the shares that have used the same */
};

/* @leaf now holds @held slots, and has used @spent_ns more. */
void rq_share_update(struct rq_share_tree *tree, struct rq_share *leaf, uint32_t held, bool wants,
                     uint64_t spent_ns);

/* Return: the leaf that the next slot is for; NULL if none is free, or none is wanted. */
struct rq_share *rq_share_next(struct rq_share_tree *tree);

/* Give that slot to that leaf. */
void rq_share_grant(struct rq_share_tree *tree, struct rq_share *leaf);

#endif
