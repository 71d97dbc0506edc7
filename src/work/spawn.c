/* spawn.c - checks a spawn, makes its node, and sets up what the node waits for. */
#include "work/spawn.h"

#include "base/options.h"
#include "sched/runtime.h"
#include "work/access.h"
#include "work/crew.h"
#include "work/family.h"
#include "work/run.h"

#include <ringq/spawn.h>

/* One spawn. */
struct request {
    struct rq_worker *worker;
    struct rq_node *spawner; /* the caller's node or stand-in */
    struct rq_node *parent;  /* the same, as a rule; NULL if no join is to wait for it */
    const rq_spawn_opts *opts;
    rq_task **handle;
    uint32_t keys, tasks; /* among the dependences */
    int name_length;
};

static void start_afresh_in_child(void)
{
    rq_accesses_forget();
    rq_crew_forget();
    rq_family_forget();
}

static struct rq_fork_hook fork_hook = {.in_child = start_afresh_in_child};

static int no_memory(void)
{
    return rq_fail(ENOMEM, "no memory for the task");
}

static RQ_NOINLINE struct rq_node *find_stand_in(struct rq_worker *worker)
{
    rq_runtime_add_fork_hook(&fork_hook);
    return rq_stand_in(worker, true);
}

static inline struct rq_node *find_spawner(struct rq_worker *worker)
{
    struct rq_node *running = rq_running_node(worker);
    return rq_likely(running) ? running : find_stand_in(worker);
}

/* A stand-in has nothing to inherit: its stack order is 0, and it is not exempt. */
static RQ_ALWAYS_INLINE struct rq_node *new_node(size_t extra, struct rq_post post,
                                                 const struct rq_worker *worker,
                                                 const struct rq_node *spawner)
{
    struct rq_node *node = rq_alloc(sizeof *node + extra);
    if (rq_unlikely(!node))
        return NULL;
    node->post = post;
    node->on_drop = NULL;
    node->latch = NULL;
    node->family = (struct rq_family){0};
    rq_poke(&node->pending, 0);
    rq_poke(&node->holds, 1);
    node->access_count = 0;
    node->qos = worker ? worker->qos : RQ_QOS_DEFAULT;
    node->stack_order = spawner->stack_order;
    node->exempt = spawner->exempt;
    node->has_annex = false;
    return node;
}

/* Count @node in, as @parent's child and with the runtime. On failure it is freed. */
static RQ_ALWAYS_INLINE int adopt(struct rq_node *node, struct rq_node *parent, struct rq_worker *worker)
{
    int err = rq_runtime_loose_begin(worker);
    if (rq_unlikely(err)) {
        rq_free(node);
        return err;
    }
    node->parent = parent;
    if (parent)
        parent->family.outstanding++;
    return 0;
}

static RQ_ALWAYS_INLINE int spawn_plainly(struct rq_node *parent, rq_fn fn, void *arg)
{
    if (rq_unlikely(!fn))
        return rq_fail(EINVAL, "the task's function is NULL");
    struct rq_worker *worker = rq_this_worker;
    struct rq_node *spawner = find_spawner(worker);
    struct rq_node *node = spawner ? new_node(0, (struct rq_post){fn, arg}, worker, spawner) : NULL;
    int err = node ? adopt(node, parent ? parent : spawner, worker) : no_memory();
    if (rq_likely(!err))
        rq_crew_add(worker, node);
    return err;
}

int rq_spawn(rq_fn fn, void *arg)
{
    return spawn_plainly(NULL, fn, arg);
}

int rq_spawn_under(struct rq_node *parent, rq_fn fn, void *arg)
{
    return spawn_plainly(parent, fn, arg);
}

static int check_deps(struct request *request)
{
    const rq_spawn_opts *opts = request->opts;
    if (opts->dep_count > RQ_DEPS_MAX)
        return rq_failf(EINVAL, "there are %zu dependences, but at most %d are allowed",
                        opts->dep_count, RQ_DEPS_MAX);
    if (!opts->deps)
        return rq_fail(EINVAL, "dep_count is set, but deps is NULL");
    for (size_t i = 0; i < opts->dep_count; i++) {
        rq_dep dep = opts->deps[i];
        if ((unsigned)dep.kind > RQ_DEP_TASK)
            return rq_failf(EINVAL, "dependence %zu has kind %d, which is no RQ_DEP_*", i, (int)dep.kind);
        request->keys += dep.kind != RQ_DEP_TASK;
        if (dep.kind != RQ_DEP_TASK || !dep.on || rq_task_outcome(dep.on))
            continue;
        if (!rq_lock_of((rq_task *)dep.on))
            return -ESTALE;
        request->tasks++;
    }
    return 0;
}

static RQ_ALWAYS_INLINE int check(struct request *request)
{
    const rq_spawn_opts *opts = request->opts;
    if (!rq_qos_is_valid(opts->qos))
        return rq_failf(EINVAL, "qos is %d, which is no RQ_QOS_*", (int)opts->qos);
    if (opts->stack_size > RQ_STACK_MAX / 2)
        return rq_failf(EINVAL, "stack_size is %zu, but must be at most %zu", opts->stack_size,
                        RQ_STACK_MAX / 2);
    if (opts->stack_size && !opts->fibers && !request->spawner->stack_order)
        return rq_fail(EINVAL, "stack_size is set without fibers; see rq_config.thread_stack_size");
    if (opts->name && (request->name_length = rq_name_length(opts->name)) < 0)
        return request->name_length;
    return opts->dep_count ? check_deps(request) : 0;
}

static RQ_ALWAYS_INLINE void apply_options(struct rq_node *node, const rq_spawn_opts *opts)
{
    node->on_drop = opts->on_drop;
    if (opts->qos)
        node->qos = opts->qos;
    if (opts->stack_size || (opts->fibers && !node->stack_order))
        node->stack_order = (uint8_t)rq_stack_order_of(opts->stack_size ? opts->stack_size : RQ_STACK_DEFAULT);
    if (opts->watchdog_ns)
        node->exempt = opts->watchdog_ns == RQ_FOREVER;
}

static void unblock(struct rq_node *node)
{
    if (rq_node_unblock(node))
        rq_crew_send(node);
}

static void on_outcome(struct rq_follower *follower)
{
    unblock(rq_container_of(follower, struct rq_node_follower, follower)->node);
}

/* Only the class's workers touch its timers, so this runs twice: to arm one, and when it fires. */
static struct rq_runnable *keep_delay(struct rq_runnable *runnable, struct rq_worker *worker)
{
    struct rq_node_annex *annex = rq_container_of(runnable, struct rq_node_annex, alarm);
    if (rq_has_passed(annex->due)) {
        unblock(annex->node);
    } else if (rq_timer_arm(worker, &annex->timer, annex->due)) {
        rq_nap(RQ_US(100)); /* no memory; try again */
        rq_sched_push(worker->qos, runnable);
    }
    return NULL;
}

/* The caller has counted each of these in .pending, and itself too. Return: whether the node waits
 * for a task that cannot end before the caller does. */
static bool await_tasks_and_delay(struct rq_node *node, const struct request *request)
{
    const rq_spawn_opts *opts = request->opts;
    struct rq_node_annex *annex = rq_annex_of_node(node);
    uint32_t following = 0;
    bool waits_for_caller = false;
    for (size_t i = 0; i < opts->dep_count && following < request->tasks; i++) {
        if (opts->deps[i].kind != RQ_DEP_TASK || !opts->deps[i].on)
            continue;
        struct rq_node_follower *follower = &annex->followers[following];
        *follower = (struct rq_node_follower){{.notify = on_outcome}, node};
        following += rq_follow((rq_task *)opts->deps[i].on, &follower->follower, &waits_for_caller) > 0;
    }
    atomic_fetch_sub(&node->pending, request->tasks - following);
    if (opts->delay_ns)
        rq_sched_push(node->qos, &annex->alarm);
    return waits_for_caller;
}

static void fill_accesses(struct rq_node *node, const rq_spawn_opts *opts)
{
    for (const rq_dep *dep = opts->deps; dep < opts->deps + opts->dep_count; dep++) {
        if (dep->kind != RQ_DEP_TASK) {
            node->accesses[node->access_count].key = dep->on;
            node->accesses[node->access_count++].writes = dep->kind == RQ_DEP_WRITE;
        }
    }
    rq_accesses_normalize(node);
}

static void fill_annex(struct rq_node *node, const struct request *request)
{
    const rq_spawn_opts *opts = request->opts;
    struct rq_node_annex *annex = rq_annex_of_node(node);
    *annex = (struct rq_node_annex){.watchdog_ns = opts->watchdog_ns,
                                    .due = opts->delay_ns ? rq_after(opts->delay_ns) : 0,
                                    .timer.runnable = &annex->alarm,
                                    .alarm.run = keep_delay,
                                    .node = node};
    node->has_annex = true;
    rq_poke(&node->pending, request->tasks + (opts->delay_ns != 0) + 1);
}

static void disown(struct rq_node *node, const struct request *request)
{
    if (node->parent)
        node->parent->family.outstanding--;
    if (request->handle)
        *request->handle = NULL;
    rq_runtime_loose_end(request->worker);
    rq_free(node->latch);
    rq_free(node);
}

/* Return: 0; 1 if it was spawned but waits for the caller's end; or a negative errno. */
static RQ_NOINLINE int spawn_carefully(const struct request *request, struct rq_post post)
{
    const rq_spawn_opts *opts = request->opts;
    bool has_annex = request->tasks || opts->delay_ns || opts->watchdog_ns + 1 > 1;
    size_t annex_size = sizeof(struct rq_node_annex) + request->tasks * sizeof(struct rq_node_follower);
    struct rq_node *node = new_node(request->keys * sizeof(struct rq_access) + (has_annex ? annex_size : 0),
                                    post, request->worker, request->spawner);
    int err = node ? adopt(node, request->parent, request->worker) : no_memory();
    if (err)
        return err;
    apply_options(node, opts);
    if (request->keys)
        fill_accesses(node, opts);
    if (has_annex)
        fill_annex(node, request);

    bool needs_latch = request->handle || request->name_length, waits_for_caller = false;
    if (needs_latch)
        node->latch = rq_latch_new(node->qos, opts->name, (size_t)request->name_length, request->handle);
    if (request->handle)
        *request->handle = node->latch;
    int ready = needs_latch && !node->latch ? -ENOMEM
                : request->keys             ? rq_accesses_enter(node, request->spawner, &waits_for_caller)
                                            : true;
    if (ready < 0) {
        disown(node, request);
        return no_memory();
    }
    if (has_annex) {
        waits_for_caller |= await_tasks_and_delay(node, request);
        ready = rq_node_unblock(node);
    }
    if (ready && post.fn)
        rq_crew_add(request->worker, node);
    else if (ready)
        rq_node_end_at_once(node, request->worker);
    return waits_for_caller;
}

int rq_spawn_with_sized(rq_fn fn, void *arg, const rq_spawn_opts *opts, size_t opts_size,
                        rq_task **handle)
{
    rq_spawn_opts copy;
    if (handle)
        *handle = NULL;
    int err = fn ? rq_options_read(&opts, opts_size, &copy) : rq_fail(EINVAL, "the task's function is NULL");
    if (rq_unlikely(err))
        return err;
    struct rq_worker *worker = rq_this_worker;
    struct rq_node *spawner = find_spawner(worker);
    struct request request = {worker, spawner, spawner, opts, handle, 0, 0, 0};
    if (rq_unlikely(err = spawner ? check(&request) : no_memory()))
        return err;

    if (opts->dep_count || opts->delay_ns || opts->watchdog_ns + 1 > 1 || request.name_length || handle) {
        if ((err = spawn_carefully(&request, (struct rq_post){fn, arg})) > 0)
            spawner->family.doomed = true;
        return rq_min(err, 0);
    }
    struct rq_node *node = new_node(0, (struct rq_post){fn, arg}, worker, spawner);
    if (rq_unlikely(err = node ? adopt(node, spawner, worker) : no_memory()))
        return err;
    apply_options(node, opts);
    rq_crew_add(worker, node);
    return 0;
}

/* A node with no function stands in line in the caller's place. After a timeout it stays there. */
int rq_wait_for(const rq_dep *deps, size_t count, uint64_t deadline_ns)
{
    rq_task *marker;
    struct request request = {.worker = rq_this_worker,
                              .spawner = find_spawner(rq_this_worker),
                              .opts = &(rq_spawn_opts){.deps = deps, .dep_count = count},
                              .handle = &marker};
    int err = request.spawner ? check(&request) : no_memory();
    if (err || (err = spawn_carefully(&request, (struct rq_post){0})) < 0)
        return err;
    err = err ? rq_fail(EDEADLK, "a dependence cannot be met before the caller has ended")
              : rq_task_wait(marker, deadline_ns);
    rq_task_release(marker);
    return err;
}
