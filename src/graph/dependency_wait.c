/* dependency_wait.c - follows handles and keeps delays, for nodes. */
#include "graph/dependency_wait.h"

#include "graph/steal_pool.h"
#include "sched/dispatch.h"
#include "sched/runtime.h"

static void unblock(struct rq_node *node)
{
    if (rq_node_unblock(node))
        rq_crew_send(node);
}

static void on_outcome(struct rq_follower *follower)
{
    struct rq_node *node = rq_container_of(follower, struct rq_node_follower, follower)->node;
    if (follower->behind_caller) /* it was cancelled, say, so its spawner can join again */
        atomic_fetch_sub(&node->parent->family.deadlocks, 1);
    unblock(node);
}

/* Only the class's workers touch its timers, so this runs twice: to arm one, and when it fires. */
static struct rq_runnable *keep_delay(struct rq_runnable *runnable, struct rq_worker *worker)
{
    struct rq_node_annex *annex = rq_container_of(runnable, struct rq_node_annex, alarm);
    if (rq_has_passed(annex->due) || atomic_load(&rq_runtime.phase) == RQ_DROPPING) {
        unblock(annex->node);
    } else if (rq_alarm_arm(worker, &annex->timer, annex->due)) {
        rq_nap(RQ_US(100)); /* no memory; try again */
        rq_sched_push(worker->qos, runnable);
    }
    return NULL;
}

static struct rq_runnable *hasten(struct rq_runnable *errand, struct rq_worker *worker)
{
    rq_free(errand);
    rq_alarms_hasten(worker, &(struct rq_runnable){.run = keep_delay});
    rq_runtime_leave();
    return NULL;
}

void rq_spawn_hasten_delays(void)
{
    rq_each_class (cls) {
        /* With a backlog, errands would pile up behind stuck workers. */
        if (!rq_runtime_loose_tasks() || rq_class_backlog(cls, true) ||
            rq_load_relaxed(&cls->next_deadline) == RQ_FOREVER)
            continue;
        struct rq_runnable *errand = rq_alloc(sizeof *errand);
        if (!errand || rq_runtime_visit()) {
            rq_free(errand);
            continue;
        }
        *errand = (struct rq_runnable){.run = hasten};
        rq_sched_push(cls->qos, errand);
    }
}

void rq_holdback_prepare(struct rq_node *node, const rq_spawn_opts *opts, uint32_t tasks)
{
    struct rq_node_annex *annex = rq_annex_of_node(node);
    *annex = (struct rq_node_annex){.watchdog_ns = opts->watchdog_ns,
                                    .due = opts->delay_ns ? rq_after(opts->delay_ns) : 0,
                                    .timer.runnable = &annex->alarm,
                                    .alarm.run = keep_delay,
                                    .node = node};
    node->has_annex = true;
    rq_store_relaxed(&node->pending, tasks + (opts->delay_ns != 0) + 1);
}

void rq_holdback_begin(struct rq_node *node, const rq_spawn_opts *opts, uint32_t tasks)
{
    struct rq_node_annex *annex = rq_annex_of_node(node);
    uint32_t following = 0;
    for (size_t i = 0; i < opts->dep_count && following < tasks; i++) {
        if (opts->deps[i].kind != RQ_DEP_TASK || !opts->deps[i].on)
            continue;
        struct rq_node_follower *entry = &annex->followers[following];
        *entry = (struct rq_node_follower){{.notify = on_outcome}, node};
        following += rq_follow((rq_task *)opts->deps[i].on, &entry->follower) > 0;
        if (entry->follower.behind_caller)
            atomic_fetch_add(&node->parent->family.deadlocks, 1);
    }
    atomic_fetch_sub(&node->pending, tasks - following);
    if (opts->delay_ns)
        rq_sched_push(node->qos, &annex->alarm);
}
