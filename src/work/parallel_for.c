/* parallel_for.c - one task for each CPU takes parts of the range, large at first and smaller
 * toward the end, so that there are few parts and all tasks end together. */
#include <ringq/spawn.h>

#include "work/family.h"
#include "work/run.h"
#include "work/spawn.h"

enum {
    PARTS_PER_SHARE = 4
};

struct loop {
    atomic_size_t next; /* it orders nothing: the join does */
    size_t end, grain, divisor;
    rq_range_fn body;
    void *arg;
};

static void take_parts(void *argument)
{
    struct loop *loop = argument;
    for (size_t begin = rq_peek(&loop->next); begin < loop->end;) {
        size_t left = loop->end - begin, size = rq_max(left / loop->divisor, loop->grain);
        size_t end = begin + rq_min(size, left);
        if (atomic_compare_exchange_weak(&loop->next, &begin, end)) {
            loop->body(begin, end, loop->arg);
            begin = rq_peek(&loop->next);
        }
    }
}

int rq_parallel_for(size_t begin, size_t end, size_t grain, rq_range_fn body, void *arg)
{
    if (!body || begin > end)
        return rq_fail(EINVAL, body ? "begin is past end" : "the loop's body is NULL");
    if (begin == end)
        return 0;
    size_t cpus = (size_t)rq_cpu_budget();
    struct loop loop = {begin, end, rq_max(grain, 1), cpus * PARTS_PER_SHARE, body, arg};
    struct rq_node *parent = rq_bare_parent_new();
    if (!parent)
        return rq_fail(ENOMEM, "no memory for the loop");

    int err = 0;
    size_t tasks = rq_min(cpus, (end - begin - 1) / loop.grain + 1);
    for (size_t i = 0; i < tasks && !err; i++)
        err = rq_spawn_under(parent, take_parts, &loop);
    if (parent->family.outstanding)
        err = 0; /* one task is enough to do it all */
    /* They use this frame, so even a wait that is given up must be repeated. */
    while (rq_join_children(parent, rq_current_worker(), RQ_FOREVER)) {
    }
    rq_family_end(parent);
    return err;
}
