/* dependency_wait.c - follows handles and keeps delays, for nodes. */
#include "graph/dependency_wait.h"

#include "graph/steal_pool.h"
#include "sched/core/deadline.h"

static void unblock(struct rq_node *node)
{
    if (rq_node_unblock(node))
        rq_steal_pool_send(node);
}

static void on_outcome(struct rq_follower *follower)
{
    struct rq_node *node = rq_container_of(follower, struct rq_node_follower, follower)->node;
    if (follower->is_behind_caller) /* it was cancelled, say, so its spawner can join again */
        atomic_fetch_sub(&node->parent->family.deadlocks, 1);
    unblock(node);
}

struct rq_runnable *rq_end_delay(struct rq_runnable *runnable)
{
    unblock(rq_container_of(runnable, struct rq_node_extension, alarm.runnable)->node);
    return NULL;
}

void rq_dependency_wait_prepare(struct rq_node *node, const rq_spawn_opts *opts, uint32_t tasks)
{
    *rq_node_extension(node) = (struct rq_node_extension){
        .watchdog_ns = opts->watchdog_ns, .alarm.runnable.run = rq_end_delay, .node = node};
    node->has_extension = true;
    rq_store_relaxed(&node->pending, tasks + (opts->delay_ns != 0) + 1);
}

void rq_dependency_wait_begin(struct rq_node *node, const rq_spawn_opts *opts, uint32_t tasks)
{
    struct rq_node_extension *extension = rq_node_extension(node);
    uint32_t following = 0;
    for (size_t i = 0; i < opts->dep_count && following < tasks; i++) {
        if (opts->deps[i].kind != RQ_DEP_TASK || !opts->deps[i].on)
            continue;
        struct rq_node_follower *entry = &extension->followers[following];
        *entry = (struct rq_node_follower){{.notify = on_outcome}, node};
        following += rq_follow((rq_task *)opts->deps[i].on, &entry->follower);
        if (entry->follower.is_behind_caller)
            atomic_fetch_add(&node->parent->family.deadlocks, 1);
    }
    atomic_fetch_sub(&node->pending, tasks - following);
    if (opts->delay_ns && rq_alarm_advance(rq_class_alarms(node->qos), &extension->alarm,
                                           rq_after(opts->delay_ns), true))
        rq_deadline_announce(node->qos);
}
