/* run.c - a worker's visit to its class's crew, and a joiner's running of its own children. */
#include "work/run.h"

#include "os/credentials.h"
#include "sched/fiber.h"
#include "sched/runtime.h"
#include "sched/trace.h"
#include "sched/worker.h"
#include "work/access.h"
#include "work/crew.h"
#include "work/family.h"

#include <ringq/spawn.h>

/* A worker that is on a spawner's heels takes the cache lines that it is still writing, which slows
 * both severalfold. So one that runs dry after a streak lets the spawner get ahead. */
#define HANG_BACK_NS_PER_TASK RQ_US(1)

enum {
    SHORTEST_STREAK = 5, /* of tasks from within the class; from outside, two are enough */
    LONGEST_STREAK = 20
};

struct visit {
    struct rq_spawn_scope spawn;
    rq_qos qos;
    /* Children that have ended and are yet to be counted. Their parent cannot notice as long as
     * another of its children follows. */
    struct rq_node *parent;
    size_t ended;
};

static uint64_t limit_of(struct rq_node *node)
{
    return node->exempt ? RQ_FOREVER : node->has_annex ? rq_annex_of_node(node)->watchdog_ns : 0;
}

/* A fiber is twice as large as its first task needs, so that there is room to run children. */
static uint8_t fiber_order_for(const struct rq_node *node)
{
    return node->stack_order ? node->stack_order + 1 : 0;
}

/* A node has no room for when and where it was spawned, so its stretch shows no cause. */
static RQ_NOINLINE void call_traced(struct rq_node *node, rq_fn fn)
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

/* The task may return on another worker, or in another class. Return: its outcome. */
static RQ_ALWAYS_INLINE rq_task_state call(struct rq_node *node)
{
    bool runs = rq_likely(!node->latch) || rq_latch_start(node->latch);
    runs &= rq_peek(&rq_runtime.phase) != RQ_DROPPING;
    rq_fn fn = runs ? node->post.fn : node->on_drop;
    if (rq_unlikely(rq_peek(&rq_tracing)) && fn)
        call_traced(node, fn);
    else if (rq_likely(fn))
        fn(node->post.arg);
    return runs ? RQ_TASK_DONE : RQ_TASK_CANCELLED;
}

static RQ_ALWAYS_INLINE void point_at(struct rq_spawn_scope *spawn, struct rq_node *node)
{
    spawn->node = node;
    spawn->scope.task = node->latch;
    rq_poke(&spawn->scope.post_id, 0);
    rq_poke(&spawn->scope.function, node->post.fn);
}

static void release(struct rq_node *node, rq_task_state outcome, struct rq_list *ready)
{
    if (node->latch)
        rq_latch_finish(node->latch, outcome);
    rq_accesses_leave(node, ready);
}

static RQ_ALWAYS_INLINE void retire(struct rq_node *node, struct rq_worker *worker)
{
    rq_family_end(node);
    rq_runtime_loose_end(worker);
}

static RQ_NOINLINE void release_dependents(struct rq_node *node, rq_task_state outcome,
                                           struct rq_worker *worker)
{
    struct rq_list ready = {0};
    release(node, outcome, &ready);
    for (struct rq_node *next; (next = rq_node_of(ready.first));) {
        rq_list_remove(&ready, &next->link);
        if (rq_likely(next->post.fn)) {
            rq_crew_add(worker, next);
        } else {
            release(next, RQ_TASK_DONE, &ready);
            retire(next, worker);
        }
    }
}

/* All but telling its parent. */
static RQ_ALWAYS_INLINE void end(struct rq_node *node, rq_task_state outcome,
                                 struct rq_worker *worker)
{
    rq_bump(&worker->spawned_ended, 1);
    if (node->latch || node->access_count)
        release_dependents(node, outcome, worker);
    retire(node, worker);
}

void rq_marker_end(struct rq_node *marker, struct rq_worker *worker)
{
    release_dependents(marker, RQ_TASK_DONE, worker);
    retire(marker, worker);
}

static void count_ended(struct visit *visit)
{
    if (visit->ended && visit->parent)
        rq_family_credit(visit->parent, visit->ended);
    visit->ended = 0;
}

/* End a task that changed its class, and take the fiber back to its own. The way back counts as a
 * loose task, or a shutdown would free the fiber on it. Return: the worker there. */
static RQ_NOINLINE struct rq_worker *end_abroad(struct visit *visit, struct rq_node *node,
                                                rq_task_state outcome)
{
    struct rq_subject *subject = &visit->spawn.scope.subject;
    rq_runtime_loose_begin(subject->worker);
    end(node, outcome, subject->worker);
    count_ended(visit);
    visit->spawn.scope.task = NULL;
    rq_task_begin(subject->worker, subject, RQ_FOREVER);
    rq_fiber_move(subject->worker->fiber, visit->qos);
    rq_task_end(subject->worker);
    rq_fence();
    rq_watch_forget(&subject->worker->watch);
    rq_runtime_loose_end(subject->worker);
    return subject->worker;
}

/* Return: the worker that it ended on. */
static struct rq_worker *run_node(struct visit *visit, struct rq_node *node)
{
    struct rq_subject *subject = &visit->spawn.scope.subject;
    if (node->parent != visit->parent)
        count_ended(visit);
    visit->parent = node->parent;
    point_at(&visit->spawn, node);
    rq_task_begin(subject->worker, subject, limit_of(node));
    rq_task_state outcome = call(node);
    struct rq_worker *worker = subject->worker;
    rq_task_end(worker);
    rq_fence();
    rq_watch_forget(&worker->watch);
    visit->ended++;
    if (rq_unlikely(worker->qos != visit->qos))
        return end_abroad(visit, node, outcome);
    end(node, outcome, worker);
    return worker;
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
        worker = run_node(&visit, node);
        node = NULL;
        if (visit.spawn.scope.was_suspended)
            rq_crew_update(visit.qos, RQ_ONE_RUNNER);
        visit.spawn.scope.was_suspended = false;
        if (rq_turn_is_over(worker, tasks))
            break;
        node = rq_crew_take(worker, tasks % RQ_TURNS_BETWEEN_FAIR_ONES == 0, &arrived);
        if (!node && tasks >= (arrived ? 2 : SHORTEST_STREAK) &&
            !rq_worker_has_other_work(worker)) {
            count_ended(&visit);
            rq_busy_wait(HANG_BACK_NS_PER_TASK * rq_min(tasks, LONGEST_STREAK));
            arrived = false;
            node = rq_crew_take(worker, false, &arrived);
        }
    }
    count_ended(&visit);
    worker->locals = NULL;
    if (!node) {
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

/* Whether the caller's stack is of the kind that @child asks for, with all the room that it asks.
 */
static inline bool has_room_for(const struct rq_worker *worker, struct rq_node *child)
{
    const struct rq_context *stack = worker->fiber ? &worker->fiber->context : &worker->home;
    size_t room = (size_t)((char *)__builtin_frame_address(0) - stack->bottom);
    size_t needed = child->stack_order ? (size_t)1 << child->stack_order : stack->size / 2;
    return !worker->fiber == !child->stack_order && room <= stack->size && room >= needed;
}

static inline struct rq_node *take_own_child(struct rq_worker *worker, const struct rq_node *parent)
{
    struct rq_deque *deque = rq_deque_of(worker);
    if (!deque || !rq_peek(&deque->count))
        return NULL;
    rq_lock(&deque->lock);
    struct rq_node *child = rq_deque_newest(deque);
    /* One with a limit of its own must be watched by itself. */
    if (child && child->parent == parent && has_room_for(worker, child) &&
        (child->exempt || !limit_of(child)))
        rq_deque_remove(deque, child);
    else
        child = NULL;
    rq_unlock(&deque->lock);
    return child;
}

static RQ_ALWAYS_INLINE void run_own_children(struct rq_node *parent, struct rq_worker *worker)
{
    struct rq_subject *watched = rq_peek(&worker->watch.subject);
    rq_qos qos = worker->qos;
    struct rq_spawn_scope spawn;
    spawn.scope = (struct rq_scope){.subject.hooks = &rq_spawn_hooks, .outer = worker->locals};
    worker->locals = &spawn.scope;
    for (struct rq_node *child;
         parent->family.outstanding && (child = take_own_child(worker, parent));) {
        point_at(&spawn, child);
        rq_task_state outcome = call(child);
        worker = watched->worker;
        if (rq_unlikely(worker->orphaned)) /* it forked, and its siblings are the other process's */
            rq_task_end_unusually(worker);
        end(child, outcome, worker);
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
    if (rq_unlikely(rq_peek(&parent->family.deadlocks)))
        return rq_fail(EDEADLK, "a child cannot start before the caller has ended");
    rq_qos qos = worker ? worker->qos : RQ_QOS_DEFAULT;
    /* The children were spawned under the process's identity, and must not run under a loan. */
    if (worker && deadline == RQ_FOREVER && rq_peek(&worker->watch.progress) % 2 && !rq_open_loans)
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
    out->function = rq_peek(&scope->function);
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
