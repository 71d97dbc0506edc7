/* node_run.h - calls a node's function and ends the node, for a worker or a joiner. */
#ifndef RQ_GRAPH_NODE_RUN_H
#define RQ_GRAPH_NODE_RUN_H

#include "graph/family.h"
#include "sched/core/lifecycle.h"
#include "sched/task/trace.h"

/* End a node that has no function and waits for nothing more. */
void rq_marker_end(struct rq_node *marker, struct rq_worker *worker);

/* The rarer parts of what follows. */
void rq_node_call_traced(void *argument);
bool rq_node_prepare_call(struct rq_node *node, struct rq_task_info *info); /* Return: if it runs */
struct rq_stops rq_node_stops_of(const struct rq_context *context);
void rq_node_release_dependents(struct rq_node *node, rq_task_state outcome,
                                struct rq_worker *worker, struct rq_node **heir);

static inline uint64_t rq_node_limit(struct rq_node *node)
{
    return node->exempt          ? RQ_FOREVER
           : node->has_extension ? rq_node_extension(node)->watchdog_ns
                                 : 0;
}

/* The task may return on another worker, or in another class. Return: its outcome. */
static RQ_ALWAYS_INLINE rq_task_state rq_node_call(struct rq_context *context, struct rq_node *node)
{
    rq_task *handle = node->handle;
    struct rq_task_info info = {
        .function = node->fn, .limit_ns = rq_node_limit(node), .scope = node->scope};
    bool runs = true;
    if (rq_unlikely(handle || rq_scope_cause(node->scope) ||
                    rq_load_relaxed(&rq_runtime.phase) == RQ_DROPPING)) {
        struct rq_task_info changed = info; /* so that the usual case stays in registers */
        runs = rq_node_prepare_call(node, &changed);
        info = changed;
    }
    bool is_traced = rq_unlikely(rq_load_relaxed(&rq_tracing));
    context->node = node;
    context->own_qos = node->own_qos;
    if (rq_likely(info.function))
        rq_context_run(context, info, is_traced ? rq_node_call_traced : info.function,
                       is_traced ? node : node->arg);
    return runs ? RQ_TASK_DONE : RQ_TASK_CANCELLED;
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
    if (node->handle || node->access_count)
        rq_node_release_dependents(node, outcome, worker, heir);
    rq_node_retire(node, worker);
}

#endif
