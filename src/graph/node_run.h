/* node_run.h - calls a node's function and ends the node, for a visiting worker or a joiner. */
#ifndef RQ_GRAPH_NODE_RUN_H
#define RQ_GRAPH_NODE_RUN_H

#include "graph/family.h"
#include "queue/eviction.h"
#include "sched/runtime.h"
#include "sched/trace.h"

/* End a node that has no function and waits for nothing more. */
void rq_marker_end(struct rq_node *marker, struct rq_worker *worker);

/* The rarer parts of what follows. */
void rq_node_call_traced(struct rq_node *node, rq_fn fn);
void rq_node_release_dependents(struct rq_node *node, rq_task_state outcome,
                                struct rq_worker *worker, struct rq_node **heir);

static inline uint64_t rq_node_limit(struct rq_node *node)
{
    return node->exempt ? RQ_FOREVER : node->has_annex ? rq_annex_of_node(node)->watchdog_ns : 0;
}

/* The task may return on another worker, or in another class. Return: its outcome. */
static RQ_ALWAYS_INLINE rq_task_state rq_node_call(struct rq_node *node)
{
    bool runs = rq_likely(!node->latch) || rq_latch_start(node->latch);
    if (rq_unlikely(rq_load_relaxed(&rq_runtime.phase) == RQ_DROPPING) && runs) {
        rq_note_cut_off(RQ_CUT_OFF_TASKS, 1);
        runs = false;
    }
    rq_fn fn = runs ? node->post.fn : node->on_drop;
    if (rq_unlikely(rq_load_relaxed(&rq_tracing)) && fn)
        rq_node_call_traced(node, fn);
    else if (rq_likely(fn))
        fn(node->post.arg);
    return runs ? RQ_TASK_DONE : RQ_TASK_CANCELLED;
}

static RQ_ALWAYS_INLINE void rq_scope_point_at(struct rq_spawn_scope *spawn, struct rq_node *node)
{
    spawn->node = node;
    spawn->scope.task = node->latch;
    rq_store_relaxed(&spawn->scope.post_id, 0);
    rq_store_relaxed(&spawn->scope.function, node->post.fn);
}

static RQ_ALWAYS_INLINE void rq_node_retire(struct rq_node *node, struct rq_worker *worker)
{
    rq_family_end(node);
    rq_runtime_loose_end(worker);
}

/* All but telling its parent. Unless @heir is NULL, the dependent that @worker would take next goes
 * to *@heir in place of its deque. */
static RQ_ALWAYS_INLINE void rq_node_end(struct rq_node *node, rq_task_state outcome,
                                         struct rq_worker *worker, struct rq_node **heir)
{
    rq_add_relaxed(&worker->spawned_ended, 1);
    if (node->latch || node->access_count)
        rq_node_release_dependents(node, outcome, worker, heir);
    rq_node_retire(node, worker);
}

#endif
