/* node_run.c - the parts of a node's run that only a trace, a handle or a key calls for. */
#include "graph/node_run.h"

#include "graph/access.h"
#include "graph/steal_pool.h"

/* A node has no room for when and where it was spawned, so its stretch shows no cause. */
void rq_node_call_traced(void *argument)
{
    struct rq_node *node = argument;
    struct rq_strand *strand = rq_current_strand();
    struct rq_traced traced = {.queue_name = "",
                               .task_name = rq_handle_name(node->handle),
                               .function = rq_load_relaxed(&strand->context->function)};
    rq_trace_begin(strand, &traced, rq_now());
    traced.function(node->arg);
    rq_trace_end(strand, rq_now());
}

struct rq_stops rq_node_stops_of(const struct rq_context *context)
{
    return (struct rq_stops){rq_handle_stop_source(context->handle), context->node->scope, NULL};
}

bool rq_node_prepare_call(struct rq_node *node, struct rq_task_info *info)
{
    if (node->is_part)
        return true;
    /* A handle's scope may skip retired ones above it, and so hear of a cancel before the node's
     * does. That has cut its delay short, so it must not run: let the canceller catch up. Read
     * this first, since rq_task_cancel() sets it too, though only once the task is taken. */
    bool has_heard = rq_stops_cause((struct rq_stops){.own = rq_handle_stop_source(node->handle)});
    enum rq_turn turn = node->handle ? rq_handle_start(node->handle) : RQ_TURN_RUNS;
    info->handle = node->handle;
    info->id = rq_task_id(node->handle);
    for (unsigned round = 0; has_heard && turn == RQ_TURN_RUNS && !rq_scope_cause(node->scope);)
        rq_back_off(&round);
    bool is_stopped = rq_scope_cause(node->scope);
    if (turn == RQ_TURN_RUNS && !is_stopped && rq_load_relaxed(&rq_runtime.phase) != RQ_DROPPING) {
        if (rq_handle_stop_source(node->handle))
            info->scope = NULL; /* it gets one of its own, if it needs one */
        return true;
    }
    if (turn == RQ_TURN_RUNS && rq_load_relaxed(&rq_runtime.phase) >= RQ_STOPPING)
        rq_note_cut_off(RQ_CUT_OFF_TASKS, 1);
    if (turn == RQ_TURN_RUNS && node->parent)
        rq_store_relaxed(&node->parent->family.has_dropped, true);
    info->scope = &rq_no_scope;
    info->function = node->on_drop;
    if (turn == RQ_TURN_IS_TAKEN) { /* the node is not over before that call of `on_drop` is */
        info->function = rq_handle_await_cancel;
        node->arg = node->handle;
    }
    return false;
}

static void release(struct rq_node *node, rq_task_state outcome, struct rq_list *ready)
{
    if (node->handle)
        rq_handle_finish(node->handle, outcome);
    rq_accesses_leave(node, ready);
}

RQ_NOINLINE void rq_node_release_dependents(struct rq_node *node, rq_task_state outcome,
                                            struct rq_worker *worker, struct rq_node **heir)
{
    struct rq_list ready = {0};
    release(node, outcome, &ready);
    for (struct rq_node *next; (next = rq_node_of(ready.first));) {
        rq_list_remove(&ready, &next->link);
        if (heir && !ready.first && next->fn && next->qos == worker->qos) {
            *heir = next;
        } else if (rq_likely(next->fn)) {
            rq_steal_pool_add(worker, next);
        } else {
            release(next, RQ_TASK_DONE, &ready);
            rq_node_retire(next, worker);
        }
    }
}

void rq_marker_end(struct rq_node *marker, struct rq_worker *worker)
{
    rq_node_release_dependents(marker, RQ_TASK_DONE, worker, NULL);
    rq_node_retire(marker, worker);
}
