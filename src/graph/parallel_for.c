/* parallel_for.c - the range is cut into a share for each CPU. A task takes parts of one share,
 * large at first and smaller toward the end, and then helps with the others. A CPU gets the same
 * share in loop after loop, so its data is still in that CPU's cache. */
#include <ringq/spawn.h>

#include "graph/run.h"
#include "graph/spawn.h"

#include <ringq/runtime.h>
#include <sched.h>

enum {
    MOST_SHARES = 32,
    LARGEST_PART = 4,  /* one in this many of what is left of a share */
    SMALLEST_PART = 64 /* one in this many of a whole share */
};

/* In grains from the loop's beginning. The atomics order nothing: the join does. */
struct share {
    RQ_OWN_LINE atomic_size_t next;
    size_t end;
    atomic_bool is_claimed;
};

struct loop {
    size_t begin, end, grain, grains, smallest_part, share_count;
    rq_range_fn fn;
    void *arg;
    struct share shares[MOST_SHARES];
};

static size_t index_at(const struct loop *loop, size_t grains)
{
    return grains == loop->grains ? loop->end : loop->begin + grains * loop->grain;
}

static void work_off(const struct loop *loop, struct share *share)
{
    for (size_t begin = rq_load_relaxed(&share->next); begin < share->end;) {
        size_t left = share->end - begin, size = rq_max(left / LARGEST_PART, loop->smallest_part);
        size_t end = begin + rq_min(size, left);
        if (atomic_compare_exchange_weak(&share->next, &begin, end)) {
            loop->fn(index_at(loop, begin), index_at(loop, end), loop->arg);
            begin = rq_load_relaxed(&share->next);
        }
    }
}

static void take_parts(void *argument)
{
    struct loop *loop = argument;
    size_t count = loop->share_count, own = (size_t)sched_getcpu() % count;
    for (size_t i = 0; i < count && atomic_exchange(&loop->shares[own].is_claimed, true); i++)
        own = (own + 1) % count;
    for (size_t i = 0; i < count; i++)
        work_off(loop, &loop->shares[(own + i) % count]);
}

static void cut_shares(struct loop *loop, size_t count)
{
    size_t each = loop->grains / count, longer = loop->grains % count;
    loop->share_count = count;
    loop->smallest_part = rq_max(each / SMALLEST_PART, 1);
    for (size_t i = 0, next = 0; i < count; i++) {
        struct share *share = &loop->shares[i];
        rq_store_relaxed(&share->next, next);
        rq_store_relaxed(&share->is_claimed, false);
        share->end = next += each + (i < longer);
    }
}

int rq_parallel_for(size_t begin, size_t end, size_t grain, rq_range_fn fn, void *arg)
{
    if (!fn || begin > end)
        return rq_fail(EINVAL, fn ? "begin is past end" : "the loop's body is NULL");
    if (begin == end)
        return 0;
    struct loop loop; /* most shares are never touched */
    loop.begin = begin;
    loop.end = end;
    loop.grain = rq_max(grain, 1);
    loop.grains = (end - begin - 1) / loop.grain + 1;
    loop.fn = fn;
    loop.arg = arg;
    size_t cpus = (size_t)rq_cpu_budget(), tasks = rq_min(cpus, loop.grains);
    cut_shares(&loop, rq_min(tasks, MOST_SHARES));
    struct rq_node parent;
    rq_local_parent_init(&parent);

    int err = 0;
    for (size_t i = 0; i < tasks && !err; i++)
        err = rq_spawn_under(&parent, take_parts, &loop);
    if (parent.family.outstanding)
        err = 0; /* one task is enough to do it all */
    rq_join_local_parent(&parent);
    return err;
}
