/* category_permits.c - decides which batch gets a free permit. */
#include "base/clock.h"
#include "batch/category.h"
#include "batch/unit_park.h"

enum {
    SHARES_COMPARED = 16 /* at the front of the wait queue, which every share reaches in time */
};

static struct rq_permit *first_claim(const struct rq_share *share)
{
    return rq_container_of(share->claims.first, struct rq_permit, link);
}

static void grant(struct rq_permit *permit, uint64_t now)
{
    struct rq_share *share = permit->share;
    struct rq_category *category = share->category;
    category->least_used = share->used_ns = rq_max(share->used_ns, category->least_used);
    category->permits_held++;
    share->permits_held++;
    permit->held = true;
    permit->since = now;
}

static void take_back(struct rq_permit *permit, uint64_t now)
{
    permit->share->category->permits_held--;
    permit->share->permits_held--;
    permit->share->used_ns += now - permit->since;
    permit->held = false;
}

static void enqueue(struct rq_permit *permit, bool first)
{
    struct rq_share *share = permit->share;
    if (!share->claims.first)
        rq_list_append(&share->category->wait_queue, &share->link);
    (first ? rq_list_prepend : rq_list_append)(&share->claims, &permit->link);
    rq_store_relaxed(&share->category->contended, true);
}

/* Its share goes to the back of the wait queue, or leaves that if it has no other claim. */
static void dequeue(struct rq_permit *permit)
{
    struct rq_share *share = permit->share;
    struct rq_list *queue = &share->category->wait_queue;
    rq_list_remove(&share->claims, &permit->link);
    rq_list_remove(queue, &share->link);
    if (share->claims.first)
        rq_list_append(queue, &share->link);
    rq_store_relaxed(&share->category->contended, queue->first != NULL);
}

static bool has_free_permit(const struct rq_category *category)
{
    return category->permits_held < category->opts.total_concurrency;
}

static struct rq_share *most_deserving(struct rq_category *category)
{
    struct rq_share *best = NULL;
    struct rq_link *link = category->wait_queue.first;
    for (int i = 0; link && i < SHARES_COMPARED; i++, link = link->next) {
        struct rq_share *share = rq_container_of(link, struct rq_share, link);
        if (!best || share->permits_held < best->permits_held ||
            (share->permits_held == best->permits_held && share->used_ns < best->used_ns))
            best = share;
    }
    return best;
}

/* Fill a free permit, and release the lock. Return: its taker, unless that only needed waking. */
static struct rq_permit *pass_on(struct rq_category *category, uint64_t now)
{
    struct rq_wakes wakes = {0};
    struct rq_share *share = has_free_permit(category) ? most_deserving(category) : NULL;
    struct rq_permit *taker = share ? first_claim(share) : NULL;
    if (taker) {
        dequeue(taker);
        grant(taker, now);
        if (taker->returning) {
            rq_waiters_claim(&taker->returner, SIZE_MAX, &wakes);
            taker = NULL;
        }
    }
    rq_unlock(&category->lock);
    rq_wake(&wakes);
    return taker;
}

/* With the lock held. */
static bool grant_or_enqueue(struct rq_permit *permit, bool first)
{
    if (has_free_permit(permit->share->category))
        grant(permit, rq_now());
    else
        enqueue(permit, first);
    return permit->held;
}

bool rq_permit_claim(struct rq_permit *permit)
{
    struct rq_category *category = permit->share->category;
    if (!category)
        return true;
    rq_lock(&category->lock);
    bool held = grant_or_enqueue(permit, false);
    rq_unlock(&category->lock);
    return held;
}

struct rq_permit *rq_permit_leave(struct rq_permit *permit)
{
    struct rq_category *category = permit->share->category;
    if (!permit->held)
        return NULL;
    uint64_t now = rq_now();
    rq_lock(&category->lock);
    take_back(permit, now);
    return pass_on(category, now);
}

struct rq_permit *rq_permit_offer(struct rq_permit *permit)
{
    struct rq_share *share = permit->share;
    struct rq_category *category = share->category;
    if (!permit->held)
        return rq_permit_claim(permit) ? permit : NULL;
    if (!rq_load_relaxed(&category->contended))
        return permit;
    uint64_t now = rq_now();
    rq_lock(&category->lock);
    take_back(permit, now);
    /* Within a batch, only a unit that is half done is worth a change of workers. */
    enqueue(permit, !share->claims.first || !first_claim(share)->returning);
    return pass_on(category, now);
}

void rq_permit_regain(struct rq_permit *permit, uint64_t deadline)
{
    struct rq_category *category = permit->share->category;
    rq_lock(&category->lock);
    if (!grant_or_enqueue(permit, true)) {
        permit->returning = true;
        int err;
        do {
            err = rq_unit_park(&permit->returner, &category->lock, 0, deadline, category->opts.qos);
        } while (!err && !permit->held);
        permit->returning = false;
        if (!permit->held) {
            dequeue(permit);
            grant(permit, rq_now());
        }
    }
    rq_unlock(&category->lock);
}

struct rq_permit *rq_share_withdraw(struct rq_share *share)
{
    if (!share->category)
        return NULL;
    struct rq_permit *found = NULL;
    rq_lock(&share->category->lock);
    for (struct rq_link *link = share->claims.first; link && !found; link = link->next)
        if (!rq_container_of(link, struct rq_permit, link)->returning)
            found = rq_container_of(link, struct rq_permit, link);
    if (found)
        dequeue(found);
    rq_unlock(&share->category->lock);
    return found;
}
