/* fork_join.c - spawns one call and makes the other. The child has a parent of its own, on the
 * caller's stack, so the wait for it leaves the caller's other children out. */
#include <ringq/spawn.h>

#include "graph/run.h"
#include "graph/spawn.h"

int rq_fork_join(rq_fn first, void *first_arg, rq_fn second, void *second_arg)
{
    if (rq_unlikely(!first || !second))
        return rq_fail(EINVAL, "one of the two functions is NULL");
    struct rq_node parent;
    rq_local_parent_init(&parent);
    int err = rq_spawn_under(&parent, second, second_arg);
    if (rq_unlikely(err))
        return err;
    uint16_t generation = rq_runtime.generation;
    first(first_arg);
    if (rq_unlikely(generation != rq_runtime.generation))
        return rq_fail(ESTALE, "the second function belongs to the process that forked this one");
    if (rq_unlikely(!rq_join_local_parent(&parent)))
        second(second_arg);
    return 0;
}
