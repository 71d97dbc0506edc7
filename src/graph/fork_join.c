/* fork_join.c - makes one call, and offers the other as a spawned task. That has a parent of its
 * own, on the caller's stack, so the wait for it leaves the caller's other children out.
 *
 * Thieves take a worker's oldest tasks, which in a tree are the largest. While it has enough of
 * those, a fork only notes its second call in a list, and makes it itself. Whenever a fork or a
 * join finds that they have run low, all that the list holds is spawned. */
#include <ringq/spawn.h>

#include "base/tuning.h"
#include "graph/run.h"
#include "graph/spawn.h"
#include "graph/steal_pool.h"
#include "os/cpu_context.h"
#include "sched/core/config.h"

struct rq_fork {
    struct rq_fork *outer;
    rq_fn second;
    void *arg;
    const rq_scope *scope; /* its context's at the time */
    enum {
        NOTED,
        SPAWNED,
        REFUSED
    } state;
    struct rq_node parent; /* if SPAWNED */
};

/* Whether the worker has a task for each CPU that runs none, and a few more. All are hints. */
static inline bool offers_enough(const struct rq_strand *strand)
{
    const struct rq_worker *worker = rq_worker_of(strand);
    struct rq_deque *deque = worker ? worker->deque : NULL;
    if (!deque)
        return false;
    int runners = (int)(rq_load_relaxed(&rq_steal_pool_of(worker->qos)->state) / RQ_ONE_RUNNER);
    int unused = rq_load_relaxed(&rq_settings.running_cpus) - runners;
    return rq_load_relaxed(&deque->count) >= (size_t)rq_max(unused, 0) + RQ_SPARE_FORKS;
}

/* Past this point a second call gets another stack, as a joiner's child does. */
static inline bool has_half_its_stack(const struct rq_strand *strand)
{
    size_t room = (size_t)((char *)__builtin_frame_address(0) - strand->stack->bottom);
    return room <= strand->stack->size && room >= strand->stack->size / 2;
}

static int spawn_second(struct rq_fork *fork)
{
    rq_local_parent_init(&fork->parent);
    int err = rq_spawn_under(&fork->parent, fork->second, fork->arg);
    fork->state = err ? REFUSED : SPAWNED;
    return err;
}

/* Oldest first. Those from outside the caller's present scope have to wait until it has left that.
 */
static RQ_NOINLINE void spawn_noted(struct rq_context *context)
{
    struct rq_fork *oldest = NULL, *fork;
    while ((fork = context->forks) && fork->scope == rq_load_relaxed(&context->scope)) {
        context->forks = fork->outer;
        fork->outer = oldest;
        oldest = fork;
    }
    for (fork = oldest; fork; fork = fork->outer)
        spawn_second(fork);
}

int rq_fork_join(rq_fn first, void *first_arg, rq_fn second, void *second_arg)
{
    if (rq_unlikely(!first || !second))
        return rq_fail(EINVAL, "one of the two functions is NULL");
    struct rq_strand *strand = rq_current_strand();
    struct rq_context *context = strand->context;
    struct rq_fork fork;
    fork.second = second;
    fork.arg = second_arg;
    if (rq_likely(context && offers_enough(strand) && has_half_its_stack(strand))) {
        fork.state = NOTED;
        fork.scope = rq_load_relaxed(&context->scope);
        fork.outer = context->forks;
        context->forks = &fork;
    } else {
        if (context && context->forks)
            spawn_noted(context);
        int err = spawn_second(&fork);
        if (rq_unlikely(err))
            return err;
    }

    uint16_t generation = rq_runtime.generation;
    first(first_arg);
    if (fork.state == NOTED)
        context->forks = fork.outer;
    if (rq_unlikely(generation != rq_runtime.generation))
        return rq_fail(ESTALE, "the second function belongs to the process that forked this one");
    if (fork.state == NOTED && rq_unlikely(!offers_enough(strand)))
        spawn_noted(context);
    if (fork.state != SPAWNED || !rq_join_local_parent(&fork.parent))
        second(second_arg);
    return 0;
}
