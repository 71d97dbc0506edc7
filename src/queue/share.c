/* share.c - keeps each share's place among its siblings. */
#include "queue/share.h"

#include "base/tuning.h"

/* A unit of .used at weight 1. So it does not wrap in 30,000 years of CPU time. */
#define UNIT_NS 64

/* Of equal shares, those that have had nothing since they were idle go first. */
#define SERVED (UINT64_C(1) << 63)

static uint64_t unit_of(const struct rq_share *share)
{
    return (uint64_t)share->weight * UNIT_NS;
}

static struct rq_share *first_ready(const struct rq_share *share)
{
    return share->ready.root ? rq_container_of(share->ready.root, struct rq_share, node) : NULL;
}

/* The least that @share may count as having used. Idleness earns the head of the line, and no more.
 * A busy share falls behind while its own limit holds it back, and may make up a little of that. */
static uint64_t least_use(const struct rq_share *share)
{
    uint64_t front = share->parent->front;
    if (share->is_busy)
        return front - rq_min(front, RQ_SHARE_ARREARS_NS / unit_of(share));
    const struct rq_share *first = first_ready(share->parent);
    return first ? rq_min(front, first->used) : front;
}

/* Busy siblings are up to a slice apart. A share that has been idle may run as far ahead, or one
 * short task would put it behind a whole round of them. */
static uint64_t rank_of(const struct rq_share_tree *tree, const struct rq_share *share)
{
    uint64_t lead = share->node.order & SERVED ? 0 : RQ_SHARE_SLICE_NS / unit_of(share);
    return share->used - rq_min(share->used, lead) +
           share->held * (tree->advance_ns / unit_of(share));
}

static void take_place(struct rq_share_tree *tree, struct rq_share *share, uint64_t spent_ns)
{
    if (rq_heap_has(&share->node))
        rq_heap_remove(&share->parent->ready, &share->node);
    if (spent_ns) {
        spent_ns += share->remainder;
        share->used += spent_ns / unit_of(share);
        share->remainder = (uint32_t)(spent_ns % unit_of(share));
    }
    if (spent_ns || !share->is_busy)
        share->node.order = ++tree->changes | (share->is_busy ? SERVED : 0);
    bool has_work = share->wants || share->ready.root;
    if (has_work)
        share->used = rq_max(share->used, least_use(share));
    share->is_busy = has_work || share->held;
    if (has_work && share->held < share->limit) {
        share->node.time = rank_of(tree, share);
        rq_heap_add(&share->parent->ready, &share->node);
    }
}

void rq_share_update(struct rq_share_tree *tree, struct rq_share *leaf, uint32_t held, bool wants,
                     uint64_t spent_ns)
{
    uint32_t before = leaf->held;
    if (held == before && wants == leaf->wants && !spent_ns)
        return;
    leaf->wants = wants;
    for (struct rq_share *share = leaf; share; share = share->parent) {
        share->held = share->held - before + held;
        if (share->parent)
            take_place(tree, share, spent_ns);
    }
}

struct rq_share *rq_share_next(struct rq_share_tree *tree)
{
    struct rq_share *share = tree->root.held < tree->root.limit ? first_ready(&tree->root) : NULL;
    while (share && !share->wants)
        share = first_ready(share);
    return share;
}

void rq_share_grant(struct rq_share_tree *tree, struct rq_share *leaf)
{
    for (struct rq_share *share = leaf; share->parent; share = share->parent)
        share->parent->front = rq_max(share->parent->front, share->used);
    rq_share_update(tree, leaf, leaf->held + 1, true, 0);
}
