/* run.c - a worker runs the nodes of its class's steal pool, and a joiner runs its own children. */
#include "graph/run.h"

#include "graph/node_run.h"
#include "graph/owed.h"
#include "graph/steal_pool.h"
#include "os/credentials.h"
#include "sched/core/config.h"
#include "sched/core/turn.h"

#include <ringq/spawn.h>

struct turn {
    struct rq_context context;
    rq_qos qos;

    /* Children that have ended and are yet to be counted. Their parent cannot notice as long as
     * another of its children follows. */
    struct rq_node *parent;
    size_t ended;
};

static void describe(struct rq_context *context, bool is_overrun, struct rq_description *out)
{
    (void)is_overrun;
    out->task_name = rq_handle_name(context->handle);
}

static void on_suspension(struct rq_context *context)
{
    rq_steal_pool_update(rq_container_of(context, struct turn, context)->qos, -RQ_ONE_RUNNER);
}

static rq_qos owed(struct rq_context *context)
{
    return rq_class_owed_to(context->node);
}

static const void *parent_of(struct rq_context *context)
{
    return context->node ? context->node->parent : NULL;
}

static const struct rq_context_ops ops = {describe, on_suspension, owed, parent_of, NULL};

/* A fiber is twice as large as its first task needs, so that there is room to run children. */
static uint8_t fiber_order_for(const struct rq_node *node)
{
    return node->stack_order ? node->stack_order + 1 : 0;
}

static bool suits(const struct rq_strand *strand, const struct rq_node *node)
{
    return strand->is_fiber ? node->stack_order && fiber_order_for(node) <= strand->stack_order
                            : !node->stack_order;
}

static void count_ended(struct turn *turn)
{
    if (turn->ended && turn->parent)
        rq_family_credit(turn->parent, turn->ended);
    turn->ended = 0;
}

/* End a task that has changed its class or been lent one, and take the fiber back to its own. The
 * way back counts as a loose task, or a shutdown would free the fiber on it. */
static RQ_NOINLINE void end_in_other_class(struct turn *turn, struct rq_node *node,
                                           rq_task_state outcome)
{
    struct rq_strand *strand = turn->context.strand;
    rq_runtime_loose_begin(rq_worker_of(strand));
    rq_node_end(node, outcome, rq_worker_of(strand), NULL);
    count_ended(turn);
    rq_yield_to_class(turn->qos);
    rq_runtime_loose_end(rq_worker_of(strand));
}

/* Otherwise a task that spawns its successor would keep a loan for good. */
static RQ_NOINLINE bool sends_back(struct rq_node *node)
{
    if (!rq_family_has_ended(node->parent))
        return false;
    node->qos = node->own_qos;
    node->own_qos = node->shares_loan = 0;
    rq_steal_pool_send(node);
    return true;
}

/* Return: a dependent that the caller must run or add, or NULL. */
static struct rq_node *run_node(struct turn *turn, struct rq_node *node)
{
    struct rq_context *context = &turn->context;
    if (rq_unlikely(node->shares_loan) && sends_back(node))
        return NULL;
    if (node->parent != turn->parent || node->family.is_outsider) /* no scope may wait for that */
        count_ended(turn);
    turn->parent = node->parent;
    rq_task_state outcome = rq_node_call(context, node);
    rq_fence();
    rq_context_forget(context);
    turn->ended++;

    struct rq_node *heir = NULL;
    if (rq_unlikely(context->strand->qos != turn->qos || context->strand->loan.is_away))
        end_in_other_class(turn, node, outcome);
    else
        rq_node_end(node, outcome, rq_worker_of(context->strand), &heir);
    if (context->was_suspended)
        rq_steal_pool_update(turn->qos, RQ_ONE_RUNNER);
    context->was_suspended = false;
    return heir;
}

/* A worker on a spawner's heels takes the cache lines that it is still writing, which slows both
 * several times over. So one that runs dry after a streak of @tasks lets the spawner get ahead. It
 * waits no longer than a wake-up would take. */
static RQ_NOINLINE struct rq_node *take_after_hanging_back(struct turn *turn,
                                                           struct rq_worker *worker, unsigned tasks)
{
    if (tasks < RQ_SHORTEST_STREAK || rq_worker_has_other_work(worker))
        return NULL;
    count_ended(turn);
    rq_busy_wait(RQ_US(rq_min(tasks, RQ_SPAWN_HANG_BACK_US)));
    return rq_steal_pool_take(worker, false);
}

/* The worker counts as a runner. Return: a node that needs another kind of stack, as a runnable; or
 * NULL. It stays a runner on its way to that stack, or the pool would call for a first worker. */
static struct rq_runnable *run_nodes(struct rq_runnable *first)
{
    struct rq_node *node = rq_container_of(first, struct rq_node, runnable);
    struct rq_strand *strand = rq_current_strand();
    struct turn turn = {.context = {.ops = &ops, .stops_of = rq_node_stops_of, .is_watched = true},
                        .qos = strand->qos};
    rq_context_enter(&turn.context, strand);
    for (unsigned tasks = 1; node && suits(strand, node); tasks++) {
        struct rq_node *heir = run_node(&turn, node);
        struct rq_worker *worker = rq_worker_of(strand);
        bool is_over = rq_turn_is_over(worker, tasks),
             fair = tasks % RQ_TURNS_BETWEEN_FAIR_ONES == 0;
        if (heir && (is_over || fair))
            rq_steal_pool_add(worker, heir);
        node = is_over ? NULL : heir && !fair ? heir : rq_steal_pool_take(worker, fair);
        if (!node && !is_over)
            node = take_after_hanging_back(&turn, worker, tasks);
    }
    count_ended(&turn);
    rq_context_leave(&turn.context);
    if (!node) {
        rq_steal_pool_update(turn.qos, -RQ_ONE_RUNNER);
        return NULL;
    }
    node->runnable = (struct rq_runnable){.run = run_nodes, .stack_order = fiber_order_for(node)};
    return &node->runnable;
}

struct rq_runnable *rq_steal_pool_activate(struct rq_runnable *runnable)
{
    struct rq_worker *worker = rq_current_worker();
    int bit = runnable == &rq_steal_pool_of(worker->qos)->turn ? RQ_TURN_IS_PENDING
                                                               : RQ_HELPER_IS_PENDING;
    struct rq_node *node = rq_steal_pool_take(worker, true);
    rq_steal_pool_update(worker->qos, (node ? RQ_ONE_RUNNER : 0) - bit);
    return node ? run_nodes(&node->runnable) : NULL;
}

static RQ_ALWAYS_INLINE struct rq_node *take_own_child(struct rq_strand *strand,
                                                       const struct rq_node *parent)
{
    struct rq_deque *deque = rq_worker_of(strand)->deque;
    if (!deque || !rq_load_relaxed(&deque->count))
        return NULL;
    rq_lock(&deque->lock);
    struct rq_node *child = rq_deque_newest(deque);
    /* One with a limit of its own must be watched by itself. */
    if (child && child->parent == parent && rq_has_room_for(strand, child) &&
        (child->exempt || !rq_node_limit(child)))
        rq_deque_remove(deque, child);
    else
        child = NULL;
    rq_unlock(&deque->lock);
    return child;
}

/* The watchdog counts their time as the joiner's. */
static RQ_ALWAYS_INLINE void run_own_children(struct rq_node *parent, struct rq_strand *strand)
{
    rq_qos qos = rq_own_class(strand);
    struct rq_context context = {.stops_of = rq_node_stops_of};
    rq_context_enter(&context, strand);
    for (struct rq_node *child;
         parent->family.outstanding && (child = take_own_child(strand, parent));) {
        rq_task_state outcome = rq_node_call(&context, child);
        rq_node_end(child, outcome, rq_worker_of(strand), NULL);
        parent->family.outstanding--;
        if (rq_unlikely(rq_own_class(strand) != qos))
            rq_yield_to_class(qos);
    }
    rq_context_leave(&context);
}

static RQ_ALWAYS_INLINE int join(struct rq_node *parent, struct rq_strand *strand,
                                 uint64_t deadline)
{
    if (rq_unlikely(rq_load_relaxed(&parent->family.deadlocks)))
        return rq_fail(EDEADLK, "a child cannot start before the caller has ended");
    /* The children were spawned under the process's identity, and must not run under another. */
    if (deadline == RQ_FOREVER && strand->watch && rq_load_relaxed(&strand->watch->progress) % 2 &&
        !rq_impersonations)
        run_own_children(parent, strand);
    return rq_likely(!parent->family.outstanding) ? 0 : rq_family_wait(parent, deadline);
}

void rq_join_local_parent(struct rq_node *parent)
{
    /* They use the caller's frame, so even a wait that is given up must be repeated. */
    while (rq_unlikely(join(parent, rq_current_strand(), RQ_FOREVER))) {
    }
}

int rq_join(uint64_t deadline_ns)
{
    struct rq_strand *strand = rq_current_strand();
    struct rq_node *parent = rq_running_node(strand);
    if (!parent && !(parent = rq_implicit_parent(strand, false)))
        return 0;
    int err = join(parent, strand, deadline_ns);
    if (rq_likely(err || !rq_load_relaxed(&parent->family.has_dropped)))
        return err;
    rq_store_relaxed(&parent->family.has_dropped, false);
    return rq_stop_cause(strand) ? rq_fail(ECANCELED, "a stop has dropped some of the children")
                                 : 0;
}
