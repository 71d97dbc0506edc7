/* join.c - waits for a parent's children, and meanwhile runs those that have not started. */
#include "graph/node_run.h"
#include "graph/run.h"
#include "graph/steal_pool.h"
#include "os/credentials.h"
#include "sched/fiber.h"
#include "sched/worker.h"

#include <ringq/spawn.h>

/* Whether the caller's stack is of the kind that @child asks for, with all the room that it asks.
 */
static inline bool has_room_for(const struct rq_worker *worker, struct rq_node *child)
{
    const struct rq_cpu_context *stack = worker->fiber ? &worker->fiber->context : &worker->home;
    size_t room = (size_t)((char *)__builtin_frame_address(0) - stack->bottom);
    size_t needed = child->stack_order ? (size_t)1 << child->stack_order : stack->size / 2;
    return !worker->fiber == !child->stack_order && room <= stack->size && room >= needed;
}

static inline struct rq_node *take_own_child(struct rq_worker *worker, const struct rq_node *parent)
{
    struct rq_deque *deque = rq_deque_of(worker);
    if (!deque || !rq_load_relaxed(&deque->count))
        return NULL;
    rq_lock(&deque->lock);
    struct rq_node *child = rq_deque_newest(deque);
    /* One with a limit of its own must be watched by itself. */
    if (child && child->parent == parent && has_room_for(worker, child) &&
        (child->exempt || !rq_node_limit(child)))
        rq_deque_remove(deque, child);
    else
        child = NULL;
    rq_unlock(&deque->lock);
    return child;
}

static RQ_ALWAYS_INLINE void end_child(struct rq_node *child, rq_task_state outcome,
                                       struct rq_worker *worker)
{
    if (rq_likely(worker->deque && rq_spare_nodes_keep(&worker->deque->spares, child))) {
        rq_add_relaxed(&worker->spawned_ended, 1);
        rq_runtime_loose_end(worker);
    } else {
        rq_node_end(child, outcome, worker, NULL);
    }
}

static RQ_ALWAYS_INLINE void run_own_children(struct rq_node *parent, struct rq_worker *worker)
{
    struct rq_subject *watched = rq_load_relaxed(&worker->watch.subject);
    rq_qos qos = worker->qos;
    struct rq_spawn_scope spawn;
    spawn.scope = (struct rq_scope){.subject.hooks = &rq_spawn_hooks, .outer = worker->locals};
    worker->locals = &spawn.scope;
    for (struct rq_node *child;
         parent->family.outstanding && (child = take_own_child(worker, parent));) {
        rq_scope_point_at(&spawn, child);
        rq_task_state outcome = rq_node_call(child);
        worker = watched->worker;
        if (rq_unlikely(worker->orphaned)) /* it forked, and its siblings are the other process's */
            rq_task_end_unusually(worker);
        end_child(child, outcome, worker);
        parent->family.outstanding--;
        if (rq_unlikely(worker->qos != qos)) {
            rq_fiber_move(worker->fiber, qos);
            worker = watched->worker;
        }
    }
    worker->locals = spawn.scope.outer;
}

int rq_join_children(struct rq_node *parent, struct rq_worker *worker, uint64_t deadline)
{
    if (rq_unlikely(rq_load_relaxed(&parent->family.deadlocks)))
        return rq_fail(EDEADLK, "a child cannot start before the caller has ended");
    rq_qos qos = worker ? worker->qos : RQ_QOS_DEFAULT;
    /* The children were spawned under the process's identity, and must not run under a loan. */
    if (worker && deadline == RQ_FOREVER && rq_worker_is_in_task(worker) && !rq_open_loans)
        run_own_children(parent, worker);
    return rq_likely(!parent->family.outstanding) ? 0 : rq_family_wait(parent, deadline, qos);
}

int rq_join(uint64_t deadline_ns)
{
    struct rq_worker *worker = rq_this_worker;
    struct rq_node *parent = rq_running_node(worker);
    if (!parent && !(parent = rq_stand_in(worker, false)))
        return 0;
    return rq_join_children(parent, worker, deadline_ns);
}
