/* spawn.c - checks a spawn, and makes its node. */
#include "graph/spawn.h"

#include "base/options.h"
#include "graph/access.h"
#include "graph/dependency_wait.h"
#include "graph/family.h"
#include "graph/node_run.h"
#include "graph/run.h"
#include "graph/steal_pool.h"
#include "os/credentials.h"
#include "sched/core/config.h"

#include <ringq/spawn.h>

/* One spawn. */
struct request {
    rq_fn fn; /* NULL for a marker: see rq_wait_for() */
    void *arg;
    struct rq_worker *worker;
    rq_qos qos;                /* the caller's own, or 0 */
    struct rq_node *spawner;   /* the caller's node or implicit parent */
    struct rq_node *parent;    /* the same, as a rule; NULL if no join is to wait for it */
    rq_scope *scope;           /* the caller's, or the one that the options name */
    const rq_spawn_opts *opts; /* or NULL */
    rq_task **handle;
    uint32_t keys, tasks; /* among the dependences */
    int name_length;
    bool is_part;
};

static int no_memory(void)
{
    return rq_fail(ENOMEM, "no memory for the task");
}

static RQ_NOINLINE struct rq_node *find_implicit_parent(struct rq_strand *strand)
{
    rq_steal_pools_prepare(rq_steal_pool_activate);
    return rq_implicit_parent(strand, true);
}

static RQ_ALWAYS_INLINE void apply_options(struct rq_node *node, const struct request *request)
{
    const rq_spawn_opts *opts = request->opts;
    bool inherits_size = node->stack_order && request->spawner->fn;
    node->on_drop = opts->on_drop;
    if (opts->qos && opts->qos != node->own_qos) {
        if (rq_unlikely(opts->qos < node->qos) && node->parent)
            node->parent->family.has_lower = true;
        node->qos = opts->qos;
        node->own_qos = node->shares_loan = 0;
    }
    if (opts->thread)
        node->stack_order = 0;
    else if (opts->stack_size || (opts->fibers && !inherits_size))
        node->stack_order =
            (uint8_t)rq_stack_order_of(opts->stack_size ? opts->stack_size : RQ_STACK_DEFAULT);
    if (opts->watchdog_ns)
        node->exempt = opts->watchdog_ns == RQ_FOREVER;
}

static int no_function(void)
{
    return rq_fail(EINVAL, "the task's function is NULL");
}

/* Fill in what differs between spawns, and count it in with its parent. */
static RQ_ALWAYS_INLINE void assign(struct rq_node *node, const struct request *request)
{
    node->fn = request->fn;
    node->arg = request->arg;
    node->on_drop = NULL;
    node->parent = request->parent;
    node->is_part = request->is_part;
    node->qos = request->qos ? request->qos : RQ_QOS_DEFAULT;
    node->stack_order = request->spawner->stack_order;
    node->exempt = request->spawner->exempt;
    node->own_qos = request->spawner->own_qos;
    node->shares_loan = node->own_qos;
    if (request->opts)
        apply_options(node, request);
    if (request->parent)
        request->parent->family.outstanding++;
    node->scope = request->scope;
    /* A loop's tasks have another parent, but the spawner outlasts them. */
    if (rq_likely(node->scope == request->spawner->scope))
        return;
    if (node->scope->kind > RQ_SCOPE_ROOT) {
        rq_scope_begin_work(node->scope);
        node->family.counts_in_scope = true;
    }
    const rq_scope *parents = node->parent ? node->parent->scope : NULL;
    if (parents && parents->owner && parents->owner != node->scope->owner)
        rq_family_add_outsider(node);
}

/* Make a node with @extra bytes, and count it in with the runtime. */
static RQ_ALWAYS_INLINE int new_node(const struct request *request, size_t extra,
                                     struct rq_node **out)
{
    int err = request->fn ? rq_credentials_check_own() : 0;
    if (rq_unlikely(rq_load_relaxed(&rq_runtime.phase)) && request->fn && !err &&
        !(request->is_part && rq_task_context(rq_current_strand())))
        err = rq_runtime_check_serving();
    if (rq_unlikely(err))
        return err;
    struct rq_node *node = rq_alloc(sizeof *node + extra);
    if (rq_unlikely(!node))
        return no_memory();
    if (rq_unlikely(err = rq_runtime_loose_begin(request->worker))) {
        rq_free(node);
        return err;
    }
    node->handle = NULL;
    node->family = (struct rq_family){.outstanding = 0};
    rq_store_relaxed(&node->pending, 0);
    rq_store_relaxed(&node->references, 1);
    node->access_count = 0;
    node->has_extension = false;
    assign(node, request);
    *out = node;
    return 0;
}

/* For a task that waits for nothing and needs no more than a node. */
static RQ_ALWAYS_INLINE int spawn_at_once(const struct request *request)
{
    struct rq_node *node = NULL;
    int err = new_node(request, 0, &node);
    if (rq_likely(node))
        rq_steal_pool_add(request->worker, node);
    return err;
}

/* Return: false when out of memory. */
static RQ_ALWAYS_INLINE bool begin_request(struct request *request, rq_fn fn, void *arg,
                                           const rq_spawn_opts *opts)
{
    struct rq_strand *strand = rq_current_strand();
    struct rq_node *spawner = rq_running_node(strand);
    if (rq_unlikely(!spawner))
        spawner = find_implicit_parent(strand);
    *request =
        (struct request){.fn = fn,
                         .arg = arg,
                         .worker = rq_worker_of(strand),
                         .qos = rq_own_class(strand),
                         .spawner = spawner,
                         .parent = spawner,
                         .scope = opts && opts->scope ? opts->scope : rq_scope_to_inherit(strand),
                         .opts = opts};
    return spawner && request->scope;
}

static RQ_ALWAYS_INLINE int spawn_plainly(rq_fn fn, void *arg, const rq_spawn_opts *opts)
{
    struct request request;
    if (rq_unlikely(!begin_request(&request, fn, arg, opts)))
        return no_memory();
    return spawn_at_once(&request);
}

int rq_spawn(rq_fn fn, void *arg)
{
    return rq_likely(fn) ? spawn_plainly(fn, arg, NULL) : no_function();
}

int rq_spawn_under(struct rq_node *parent, rq_fn fn, void *arg)
{
    struct request request;
    if (!begin_request(&request, fn, arg, NULL))
        return no_memory();
    request.parent = parent;
    request.is_part = true;
    return spawn_at_once(&request);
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
            return rq_failf(EINVAL, "dependence %zu has kind %d, which is no RQ_DEP_*", i,
                            (int)dep.kind);
        request->keys += dep.kind != RQ_DEP_TASK;
        int unfinished = dep.kind == RQ_DEP_TASK && dep.on ? rq_handle_check((rq_task *)dep.on) : 0;
        if (unfinished < 0)
            return unfinished;
        request->tasks += (uint32_t)unfinished;
    }
    return 0;
}

static RQ_ALWAYS_INLINE int check(struct request *request)
{
    const rq_spawn_opts *opts = request->opts;
    if (opts->thread && (opts->fibers || opts->stack_size))
        return rq_fail(EINVAL, "thread is set, but so is fibers or stack_size");
    if (rq_check_qos_option(opts->qos) ||
        rq_check_stack_option(opts->stack_size, RQ_STACK_MAX / 2,
                              opts->fibers || request->spawner->stack_order))
        return -EINVAL;
    if (opts->scope && rq_check_scope_option(opts->scope))
        return -ESTALE;
    if (opts->name && (request->name_length = rq_name_length(opts->name)) < 0)
        return request->name_length;
    return opts->dep_count ? check_deps(request) : 0;
}

static void disown(struct rq_node *node, const struct request *request)
{
    if (node->parent)
        node->parent->family.outstanding--;
    if (request->handle)
        *request->handle = NULL;
    rq_runtime_loose_end(request->worker);
    rq_free(node->handle);
    rq_family_end(node);
}

static bool needs_extension(const struct request *request)
{
    uint64_t limit = request->opts->watchdog_ns;
    return request->tasks || request->opts->delay_ns || (limit && limit != RQ_FOREVER);
}

static bool needs_handle(const struct request *request)
{
    return request->handle || request->name_length;
}

/* Return: 0; 1 if it was spawned, but a key holds it until the caller's end; or a negative errno.
 */
static RQ_NOINLINE int spawn_carefully(const struct request *request)
{
    const rq_spawn_opts *opts = request->opts;
    bool has_extension = needs_extension(request), waits_for_caller = false;
    size_t extra = request->keys * sizeof(struct rq_access);
    if (has_extension)
        extra +=
            sizeof(struct rq_node_extension) + request->tasks * sizeof(struct rq_node_follower);
    struct rq_node *node = NULL;
    int err = new_node(request, extra, &node);
    if (!node)
        return err;
    if (request->keys)
        rq_accesses_fill(node, opts->deps, opts->dep_count);
    if (has_extension)
        rq_dependency_wait_prepare(node, opts, request->tasks);

    int ready = true;
    if (needs_handle(request)) {
        node->handle =
            rq_handle_new(node->qos, opts->name, (size_t)request->name_length, request->handle);
        ready = node->handle ? true : -ENOMEM;
    }
    if (node->handle)
        rq_handle_set_drop(node->handle, node->on_drop, node->arg, node->scope);
    if (request->handle)
        *request->handle = node->handle;
    if (ready > 0 && request->keys)
        ready = rq_accesses_enter(node, request->spawner, &waits_for_caller);
    if (ready < 0) {
        disown(node, request);
        return no_memory();
    }
    if (has_extension) {
        rq_dependency_wait_begin(node, opts, request->tasks);
        ready = rq_node_unblock(node);
    }
    if (ready && request->fn)
        rq_steal_pool_add(request->worker, node);
    else if (ready)
        rq_marker_end(node, request->worker);
    return waits_for_caller;
}

static RQ_NOINLINE int spawn_with_anything(rq_fn fn, void *arg, const rq_spawn_opts *opts,
                                           size_t opts_size, rq_task **handle)
{
    rq_spawn_opts copy;
    struct request request;
    if (handle)
        *handle = NULL;
    int err = fn ? rq_options_read(&opts, opts_size, &copy) : no_function();
    if (rq_unlikely(err))
        return err;
    if (rq_unlikely(!begin_request(&request, fn, arg, opts)))
        return no_memory();
    request.handle = handle;
    if (rq_unlikely(err = check(&request)))
        return err;
    if ((err = spawn_carefully(&request)) > 0)
        atomic_fetch_add(&request.parent->family.deadlocks, 1);
    return rq_min(err, 0);
}

/* Whether the options only say where the task runs, which leaves nothing to check or set up. */
static inline bool only_place_it(const rq_spawn_opts *opts)
{
    return !(opts->dep_count | opts->delay_ns | (uintptr_t)opts->name) &&
           !(opts->thread && opts->fibers) && (!opts->scope || opts->scope == &rq_never_scope) &&
           (!opts->watchdog_ns || opts->watchdog_ns == RQ_FOREVER) && rq_qos_is_valid(opts->qos) &&
           opts->stack_size <= (opts->fibers ? RQ_STACK_MAX / 2 : 0);
}

int rq_spawn_with_sized(rq_fn fn, void *arg, const rq_spawn_opts *opts, size_t opts_size,
                        rq_task **handle)
{
    if (!fn || !opts || opts_size != sizeof *opts || handle || !only_place_it(opts))
        return spawn_with_anything(fn, arg, opts, opts_size, handle);
    return spawn_plainly(fn, arg, opts);
}

static int await_handles(const rq_dep *deps, size_t count, uint64_t deadline)
{
    for (size_t i = 0; i < count; i++) {
        if (deps[i].kind != RQ_DEP_TASK || !deps[i].on)
            continue;
        int err = rq_task_wait((rq_task *)deps[i].on, deadline);
        if (err == -ECANCELED)
            err = rq_handle_await_settled((rq_task *)deps[i].on, deadline);
        if (err)
            return err;
    }
    return 0;
}

/* A marker, which is a node with no function, queues for the keys in the caller's place. Whoever
 * releases the last of them ends it, so the wait needs no free worker. The caller waits for handles
 * itself, which boosts them to its class. */
int rq_wait_for(const rq_dep *deps, size_t count, uint64_t deadline_ns)
{
    rq_task *marker = NULL;
    rq_spawn_opts opts = {.deps = deps, .dep_count = count, .scope = &rq_never_scope};
    struct request request;
    if (!begin_request(&request, NULL, NULL, &opts))
        return no_memory();
    request.handle = &marker;
    request.parent = NULL;
    /* The marker lends the caller's class at the gates, and one of the program's threads has none.
     */
    opts.qos = request.qos ? request.qos : RQ_QOS_BACKGROUND;
    int err = check(&request);
    request.tasks = 0;
    if (!err && request.keys && (err = spawn_carefully(&request)) > 0)
        err = rq_fail(EDEADLK, "a dependence cannot be met before the caller has ended");
    if (!err)
        err = await_handles(deps, count, deadline_ns);
    if (!err && marker)
        err = rq_task_wait(marker, deadline_ns);
    rq_task_release(marker);
    return err;
}
