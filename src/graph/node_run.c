/* node_run.c - the parts of a node's run that only a trace, a handle or a key calls for. */
#include "graph/node_run.h"

#include "graph/access.h"
#include "graph/steal_pool.h"

/* A node has no room for when and where it was spawned, so its stretch shows no cause. */
RQ_NOINLINE void rq_node_call_traced(struct rq_node *node, rq_fn fn)
{
    struct rq_worker *worker = rq_current_worker();
    struct rq_traced *joiner = worker->traced;
    struct rq_traced traced = {.queue_name = "",
                               .task_name = node->latch ? rq_task_name(node->latch) : "",
                               .function = fn};
    if (joiner) {
        rq_label_wait("its children");
        rq_trace_suspend(worker);
        rq_label_wait(NULL);
    }
    rq_trace_begin(worker, &traced, rq_now());
    fn(node->post.arg);
    if (!(worker = rq_current_worker())) /* it forked, and this is the child */
        return;
    rq_trace_end(worker, rq_now());
    if (joiner)
        rq_trace_resume(worker, joiner);
}

static void release(struct rq_node *node, rq_task_state outcome, struct rq_list *ready)
{
    if (node->latch)
        rq_latch_finish(node->latch, outcome);
    rq_accesses_leave(node, ready);
}

RQ_NOINLINE void rq_node_release_dependents(struct rq_node *node, rq_task_state outcome,
                                            struct rq_worker *worker, struct rq_node **heir)
{
    struct rq_list ready = {0};
    release(node, outcome, &ready);
    for (struct rq_node *next; (next = rq_node_of(ready.first));) {
        rq_list_remove(&ready, &next->link);
        if (heir && !ready.first && next->post.fn && next->qos == worker->qos) {
            *heir = next;
        } else if (rq_likely(next->post.fn)) {
            rq_crew_add(worker, next);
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
