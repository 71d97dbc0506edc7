/* fork_join.c - makes one call, and offers the other as a spawned task. That has a parent of its
 * own, on the caller's stack, so the wait for it leaves the caller's other children out.
 *
 * Thieves take a worker's oldest tasks, which in a tree are the largest. While it has enough of
 * those, a fork only notes its second call in a list, and makes it itself, as a task with no node.
 * Whenever a fork or a join finds that they have run low, all that the list holds is spawned. */
#include "graph/fork_join.h"

#include "base/tuning.h"
#include "graph/run.h"
#include "graph/spawn.h"
#include "graph/steal_pool.h"
#include "sched/core/config.h"

#include <ringq/spawn.h>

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

/* Return: the node whose options a child of the task in @context inherits, or NULL as yet. */
static inline const struct rq_node *forker_in(const struct rq_context *context)
{
    return context->node ? context->node : context->forker;
}

/* Whether the second call would find here all that it would have as a spawned task. */
static inline bool can_call_in_place(const struct rq_strand *strand,
                                     const struct rq_context *context)
{
    const struct rq_node *forker = forker_in(context);
    return forker && rq_load_relaxed(&context->scope) && rq_has_room_for(strand, forker);
}

/* It has an id, children, task-local values and a class of its own, wherever it runs. */
static RQ_ALWAYS_INLINE void call_in_place(struct rq_strand *strand, rq_fn second, void *arg)
{
    struct rq_context *outer = strand->context;
    struct rq_context context = {
        .own_qos = outer->own_qos, .forks = outer->forks, .forker = forker_in(outer)};
    struct rq_task_info task = {.function = second, .scope = rq_current_scope(strand)};
    rq_qos qos = rq_own_class(strand);
    rq_context_enter(&context, strand);
    rq_context_run(&context, task, second, arg);
    if (rq_unlikely(rq_own_class(strand) != qos))
        rq_yield_to_class(qos);
    rq_context_leave(&context);
    outer->forks = context.forks;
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
RQ_NOINLINE void rq_spawn_noted_forks(struct rq_context *context)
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
    if (rq_likely(context && offers_enough(strand) && can_call_in_place(strand, context))) {
        fork.state = NOTED;
        fork.scope = rq_load_relaxed(&context->scope);
        fork.outer = context->forks;
        context->forks = &fork;
    } else {
        if (context && context->forks)
            rq_spawn_noted_forks(context);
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
        rq_spawn_noted_forks(context);
    if (fork.state == SPAWNED)
        rq_join_local_parent(&fork.parent);
    else
        call_in_place(strand, second, second_arg);
    return 0;
}
