/* run.c - a worker's visit to its class's crew. */
#include "graph/run.h"

#include "graph/family.h"
#include "graph/node_run.h"
#include "graph/steal_pool.h"
#include "sched/fiber.h"
#include "sched/runtime.h"
#include "sched/worker.h"

#include <ringq/spawn.h>

/* A worker that is on a spawner's heels takes the cache lines that it is still writing, which slows
 * both severalfold. So one that runs dry after a streak lets the spawner get ahead. */
#define HANG_BACK_NS_PER_TASK RQ_US(1)
#define HASTY_SPAWN_NS 500

enum {
    SHORTEST_STREAK = 5, /* of tasks from within the class; from outside, two are enough */
    STREAK_PER_STEP = 20,
    LONGEST_STREAK = 120
};

struct visit {
    struct rq_spawn_scope spawn;
    rq_qos qos;
    /* Children that have ended and are yet to be counted. Their parent cannot notice as long as
     * another of its children follows. */
    struct rq_node *parent;
    size_t ended;
};

/* A fiber is twice as large as its first task needs, so that there is room to run children. */
static uint8_t fiber_order_for(const struct rq_node *node)
{
    return node->stack_order ? node->stack_order + 1 : 0;
}

static void count_ended(struct visit *visit)
{
    if (visit->ended && visit->parent)
        rq_family_credit(visit->parent, visit->ended);
    visit->ended = 0;
}

static RQ_ALWAYS_INLINE void end_watch(struct rq_worker *worker)
{
    rq_task_end(worker);
    rq_fence();
    rq_watch_forget(&worker->watch);
}

/* End a task that changed its class, and take the fiber back to its own. The way back counts as a
 * loose task, or a shutdown would free the fiber on it. Return: the worker there. */
static RQ_NOINLINE struct rq_worker *end_abroad(struct visit *visit, struct rq_node *node,
                                                rq_task_state outcome)
{
    struct rq_subject *subject = &visit->spawn.scope.subject;
    rq_runtime_loose_begin(subject->worker);
    rq_node_end(node, outcome, subject->worker, NULL);
    count_ended(visit);
    visit->spawn.scope.task = NULL;
    rq_task_begin(subject->worker, subject, RQ_FOREVER);
    rq_fiber_move(subject->worker->fiber, visit->qos);
    end_watch(subject->worker);
    rq_runtime_loose_end(subject->worker);
    return subject->worker;
}

/* Return: the worker that it ended on, which must run or add the *@heir that it may leave. */
static struct rq_worker *run_node(struct visit *visit, struct rq_node *node, struct rq_node **heir)
{
    struct rq_subject *subject = &visit->spawn.scope.subject;
    if (node->parent != visit->parent)
        count_ended(visit);
    visit->parent = node->parent;
    rq_scope_point_at(&visit->spawn, node);
    rq_task_begin(subject->worker, subject, rq_node_limit(node));
    rq_task_state outcome = rq_node_call(node);
    struct rq_worker *worker = subject->worker;
    end_watch(worker);
    visit->ended++;
    if (rq_unlikely(worker->qos != visit->qos))
        return end_abroad(visit, node, outcome);
    rq_node_end(node, outcome, worker, heir);
    return worker;
}

static uint64_t spawns_so_far(struct rq_class *cls)
{
    uint64_t count = 0;
    rq_each_worker (peer, cls)
        count += rq_load_relaxed(&peer->loose_begun);
    return count;
}

/* It takes a further step only while the class spawns about as fast as it can. */
static void hang_back(struct rq_worker *worker, unsigned streak)
{
    for (uint64_t before = streak > STREAK_PER_STEP ? spawns_so_far(worker->cls) : 0;;) {
        unsigned step = rq_min(streak, STREAK_PER_STEP);
        rq_busy_wait(HANG_BACK_NS_PER_TASK * step);
        if (!(streak -= step) || rq_worker_has_other_work(worker))
            return;
        uint64_t after = spawns_so_far(worker->cls);
        if ((after - before) * HASTY_SPAWN_NS < HANG_BACK_NS_PER_TASK * step)
            return;
        before = after;
    }
}

static struct rq_runnable *answer_node(struct rq_runnable *runnable, struct rq_worker *worker);

static bool suits(const struct rq_worker *worker, const struct rq_node *node)
{
    return worker->fiber ? node->stack_order && fiber_order_for(node) <= worker->fiber->order
                         : !node->stack_order;
}

/* The worker counts as a runner. Return: a node that needs another kind of stack, as a runnable; or
 * NULL. It stays a runner on its way to that stack, or the crew would call for a first worker. */
static struct rq_runnable *pay_visit(struct rq_worker *worker, struct rq_node *node, bool arrived)
{
    struct visit visit = {.spawn.scope.subject = {&rq_spawn_hooks, worker}, .qos = worker->qos};
    worker->locals = &visit.spawn.scope;
    for (unsigned tasks = 1; node && suits(worker, node); tasks++) {
        struct rq_node *heir = NULL;
        worker = run_node(&visit, node, &heir);
        node = NULL;
        if (visit.spawn.scope.was_suspended)
            rq_crew_update(visit.qos, RQ_ONE_RUNNER);
        visit.spawn.scope.was_suspended = false;
        bool is_over = rq_turn_is_over(worker, tasks),
             fair = tasks % RQ_TURNS_BETWEEN_FAIR_ONES == 0;
        if (heir && (is_over || fair))
            rq_crew_add(worker, heir);
        if (is_over)
            break;
        node = heir && !fair ? heir : rq_crew_take(worker, fair, &arrived);
        if (!node && tasks >= (arrived ? 2 : SHORTEST_STREAK) &&
            !rq_worker_has_other_work(worker)) {
            count_ended(&visit);
            hang_back(worker, rq_min(tasks, LONGEST_STREAK));
            arrived = false;
            node = rq_crew_take(worker, false, &arrived);
        }
    }
    count_ended(&visit);
    worker->locals = NULL;
    if (!node) {
        if (worker->deque)
            rq_spare_nodes_free(&worker->deque->spares);
        rq_crew_update(visit.qos, -RQ_ONE_RUNNER);
        return NULL;
    }
    node->runnable = (struct rq_runnable){.run = answer_node, .stack_order = fiber_order_for(node)};
    return &node->runnable;
}

static struct rq_runnable *answer_node(struct rq_runnable *runnable, struct rq_worker *worker)
{
    return pay_visit(worker, rq_container_of(runnable, struct rq_node, runnable), false);
}

static struct rq_runnable *answer_call(struct rq_worker *worker, int call_bit)
{
    bool arrived = false;
    struct rq_node *node = rq_crew_take(worker, true, &arrived);
    rq_crew_update(worker->qos, (node ? RQ_ONE_RUNNER : 0) - call_bit);
    return node ? pay_visit(worker, node, arrived) : NULL;
}

struct rq_runnable *rq_answer_crew_turn(struct rq_runnable *runnable, struct rq_worker *worker)
{
    (void)runnable;
    return answer_call(worker, RQ_TURN_IS_OUT);
}

struct rq_runnable *rq_answer_crew_helper(struct rq_runnable *runnable, struct rq_worker *worker)
{
    (void)runnable;
    return answer_call(worker, RQ_HELPER_IS_OUT);
}

int rq_current_set_qos(rq_qos qos)
{
    if (rq_check_class(qos))
        return -EINVAL;
    struct rq_worker *worker = rq_this_worker;
    if (!rq_running_node(worker) || !worker->fiber)
        return rq_fail(ENOTSUP, "only a spawned task on a fiber can change its class");
    if (qos != worker->qos)
        rq_fiber_move(worker->fiber, qos);
    return 0;
}

static void describe(struct rq_subject *subject, bool callback_wanted, struct rq_description *out)
{
    (void)callback_wanted;
    struct rq_scope *scope = rq_container_of(subject, struct rq_scope, subject);
    out->queue_name = "";
    out->task_name = scope->task ? rq_task_name(scope->task) : "";
    out->task_id = rq_scope_task_id(scope);
    out->function = rq_load_relaxed(&scope->function);
}

static void on_first_suspension(struct rq_subject *subject)
{
    struct visit *visit = rq_container_of(subject, struct visit, spawn.scope.subject);
    if (!visit->spawn.scope.was_suspended)
        rq_crew_update(visit->qos, -RQ_ONE_RUNNER);
    visit->spawn.scope.was_suspended = true;
}

const struct rq_subject_hooks rq_spawn_hooks = {.describe = describe,
                                                .on_first_suspension = on_first_suspension};
