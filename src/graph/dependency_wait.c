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
    struct rq_node_extension *extension =
        rq_container_of(runnable, struct rq_node_extension, alarm.runnable);
    rq_stop_unlisten(&extension->listener);
    unblock(extension->node);
    return NULL;
}

static void end_delay_by(struct rq_node *node, uint64_t when, bool arms)
{
    if (rq_alarm_advance(rq_class_alarms(node->qos), &rq_node_extension(node)->alarm, when, arms))
        rq_deadline_announce(node->qos);
}

static struct rq_node *node_of_listener(struct rq_stop_listener *listener)
{
    return rq_container_of(listener, struct rq_node_extension, listener)->node;
}

/* While it listens, its delay counts in .pending, so that is not about to reach zero. */
static bool keep_delayed(struct rq_stop_listener *listener)
{
    atomic_fetch_add(&node_of_listener(listener)->pending, 1);
    return true;
}

static void cut_delay_short(struct rq_stop_listener *listener)
{
    struct rq_node *node = node_of_listener(listener);
    end_delay_by(node, rq_now(), false);
    unblock(node);
}

/* A stopped task is dropped at its turn, so a stop ends its delay. The canceller writes the cause
 * and then reads the alarm, and this does the reverse. */
static void begin_delay(struct rq_node *node, uint64_t delay_ns)
{
    static const struct rq_stop_ops ops = {keep_delayed, cut_delay_short};
    rq_scope *own =
        rq_stops_scope((struct rq_stops){rq_handle_stop_source(node->handle), node->scope, NULL});
    rq_scope *scope = own ? own : node->scope;
    rq_stop_listen(&rq_node_extension(node)->listener, &ops, scope);
    end_delay_by(node, rq_min(rq_after(delay_ns), scope->deadline), true);
    /* Earlier than the canceller's time, so that this is announced anew: the canceller may have
     * announced its own before the alarm had reached the inbox. */
    if (atomic_load(&scope->cause))
        end_delay_by(node, 0, false);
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
        *entry = (struct rq_node_follower){{.notify = on_outcome, .qos = node->qos}, node};
        following += rq_follow((rq_task *)opts->deps[i].on, &entry->follower);
        if (entry->follower.is_behind_caller)
            atomic_fetch_add(&node->parent->family.deadlocks, 1);
    }
    atomic_fetch_sub(&node->pending, tasks - following);
    if (opts->delay_ns)
        begin_delay(node, opts->delay_ns);
}
