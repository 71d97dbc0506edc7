/* scope.c - the program's scopes: making them, running in them, and waiting for their work. */
#include "sched/task/scope.h"

#include "base/options.h"
#include "sched/core/lifecycle.h"
#include "sched/task/wait.h"

#include <string.h>

/* A scope's .work counts in units of ONE_PIECE. Its changes all pair with each other. */
enum {
    IS_AWAITED = 1,
    ONE_PIECE = 2
};

/* A call of rq_scope_run() that has not returned. */
struct rq_scope_visit {
    rq_scope *before;
    struct rq_scope_visit *outer;
};

static rq_scope *explicit_parent(const rq_scope *scope)
{
    const rq_scope *parent = scope->parents[0].listener.scope;
    return parent ? parent->owner : NULL;
}

void rq_scope_begin_work(rq_scope *scope)
{
    rq_scope_retain(scope);
    for (rq_scope *above = scope->owner; above; above = explicit_parent(above))
        atomic_fetch_add(&above->work, ONE_PIECE);
}

void rq_scope_end_work(rq_scope *scope, struct rq_wakes *wakes)
{
    for (rq_scope *above = scope->owner; above; above = explicit_parent(above)) {
        if (atomic_fetch_sub(&above->work, ONE_PIECE) != (ONE_PIECE | IS_AWAITED))
            continue;
        rq_lock(&above->lock);
        atomic_fetch_and(&above->work, ~(size_t)IS_AWAITED);
        rq_waiters_claim(&above->waiters, SIZE_MAX, wakes);
        rq_unlock(&above->lock);
    }
    rq_scope_release(scope);
}

int rq_check_scope_option(const rq_scope *scope)
{
    return scope && scope != &rq_never_scope ? rq_check_object(scope, generation, "scope") : 0;
}

static int check_own(const rq_scope *scope)
{
    if (scope == &rq_never_scope)
        return rq_fail(EINVAL, "rq_scope_never() cannot be cancelled, waited for or destroyed");
    return rq_check_object(scope, generation, "scope");
}

static int no_memory(void)
{
    return rq_fail(ENOMEM, "no memory for the scope");
}

rq_scope *rq_scope_never(void)
{
    return &rq_never_scope;
}

/* The last stop of a shutdown leaves time for cleaning up, so it spares the scopes made for that.
 */
static rq_scope *parent_for_detached(void)
{
    rq_scope *root = rq_root_scope(RQ_ROOT_LAST);
    return rq_scope_cause(root) ? &rq_never_scope : root;
}

int rq_scope_create_sized(rq_scope **out, const rq_scope_opts *opts, size_t opts_size)
{
    if (!out)
        return rq_fail(EINVAL, "the pointer for the new scope is NULL");
    *out = NULL;
    rq_scope_opts copy;
    int err = rq_options_read(&opts, opts_size, &copy);
    int name_length = err ? err : opts->name ? rq_name_length(opts->name) : 0;
    if (name_length < 0)
        return name_length;

    rq_scope *parent =
        opts->detached ? parent_for_detached() : rq_scope_to_inherit(rq_current_strand());
    if (parent && parent->depth == RQ_SCOPE_DEPTH_MAX)
        return rq_failf(ELOOP, "%d scopes lie within each other already", RQ_SCOPE_DEPTH_MAX);
    rq_scope *scope =
        !parent ? NULL
                : rq_scope_new(RQ_SCOPE_EXPLICIT, parent,
                               opts->cancel_on_shutdown ? rq_root_scope(RQ_ROOT_FIRST) : NULL,
                               opts->deadline_ns ? opts->deadline_ns : RQ_FOREVER,
                               name_length ? (size_t)name_length + 1 : 0);
    if (!scope)
        return no_memory();
    scope->is_detached = opts->detached;
    if (name_length)
        scope->name = memcpy(scope + 1, opts->name, (size_t)name_length + 1);
    *out = scope;
    return 0;
}

/* Whether a stop of @outer is known to reach @scope. */
static bool reaches(const rq_scope *outer, const rq_scope *scope)
{
    if (outer->kind == RQ_SCOPE_FIXED || outer == scope)
        return true;
    return outer == scope->parents[0].listener.scope;
}

int rq_scope_run(rq_scope *scope, rq_fn fn, void *arg)
{
    int err = !scope ? check_own(scope) : rq_check_scope_option(scope);
    if (err || !fn)
        return err ? err : rq_fail(EINVAL, "the function is NULL");
    struct rq_strand *strand = rq_current_strand();
    struct rq_scope_visit visit = {rq_current_scope(strand), strand->scope_visit};
    rq_scope *both = NULL;
    if (!scope->is_detached && visit.before && visit.before->owner == scope) {
        scope = visit.before; /* or tasks that enter it and spawn the next would pile scopes up */
    } else if (!scope->is_detached && (!visit.before || !reaches(visit.before, scope))) {
        both = visit.before ? rq_scope_new(RQ_SCOPE_IMPLICIT, scope, visit.before, RQ_FOREVER, 0)
                            : NULL;
        if (!(scope = both))
            return no_memory();
    }
    uint16_t generation = rq_runtime.generation;
    rq_scope_begin_work(scope);
    rq_scope_release(both);
    strand->scope_visit = &visit;
    rq_set_current_scope(strand, scope);

    fn(arg);

    if (generation != rq_runtime.generation) /* this is a forked child, which has left it */
        return 0;
    rq_set_current_scope(strand, visit.before);
    strand->scope_visit = visit.outer;
    if (strand->watch)
        rq_watch_outlast_pin(strand->watch);
    rq_scope_end_work_and_wake(scope);
    return 0;
}

int rq_scope_cancel(rq_scope *scope)
{
    int err = check_own(scope);
    if (err)
        return err;
    rq_scope_retain(scope); /* the work that this ends may destroy it */
    rq_scope_stop(scope);
    rq_scope_release(scope);
    return 0;
}

static bool lies_within(const rq_scope *inner, const rq_scope *scope)
{
    for (inner = inner ? inner->owner : NULL; inner && inner != scope;)
        inner = explicit_parent(inner);
    return inner;
}

static bool is_own_work(const rq_scope *scope)
{
    struct rq_strand *strand = rq_current_strand();
    for (const struct rq_scope_visit *visit = strand->scope_visit; visit; visit = visit->outer)
        if (lies_within(visit->before, scope))
            return true;
    rq_each_context (context, strand) {
        if (lies_within(rq_load_relaxed(&context->scope), scope) ||
            (context->stops_of && lies_within(context->stops_of(context).scope, scope)) ||
            lies_within(context->counts_in, scope))
            return true;
    }
    return lies_within(strand->scope, scope);
}

/* The caller holds a reference. */
static int await_work(rq_scope *scope, uint64_t deadline)
{
    if (atomic_load(&scope->work) < ONE_PIECE)
        return 0;
    if (is_own_work(scope))
        return rq_fail(EDEADLK, "the caller is part of the scope's work");
    int err = 0;
    rq_lock(&scope->lock);
    while (!err && atomic_fetch_or(&scope->work, IS_AWAITED) >= ONE_PIECE)
        err = rq_wait_in(&scope->waiters, &scope->lock, (struct rq_wait){.what = "a scope's work"},
                         deadline);
    rq_unlock(&scope->lock);
    return err;
}

int rq_scope_wait(rq_scope *scope, uint64_t deadline_ns)
{
    int err = check_own(scope);
    if (err)
        return err;
    rq_scope_retain(scope);
    err = await_work(scope, deadline_ns);
    rq_scope_release(scope);
    return err;
}

int rq_scope_destroy(rq_scope *scope)
{
    int err = scope ? check_own(scope) : 0;
    if (!scope || err)
        return err;
    /* With no other reference there is nothing in it to stop. */
    if (atomic_load(&scope->references) > 1) {
        rq_scope_stop(scope);
        (void)await_work(scope, RQ_FOREVER);
    }
    rq_scope_release(scope);
    return 0;
}
