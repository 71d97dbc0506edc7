/* stop.c - links scopes to their parents, and cancels them. */
#include "sched/task/stop.h"

#include "sched/core/lifecycle.h"

#include <ringq/memory.h>

rq_scope rq_no_scope = {.kind = RQ_SCOPE_FIXED, .deadline = RQ_FOREVER};
rq_scope rq_never_scope = {.kind = RQ_SCOPE_FIXED, .is_detached = true, .deadline = RQ_FOREVER};

/* In a source: it has been asked to stop, and has no scope yet. */
static rq_scope asked = {.cause = ECANCELED, .kind = RQ_SCOPE_FIXED, .deadline = RQ_FOREVER};

static struct {
    RQ_OWN_LINE rq_scope scope;
} roots[RQ_ROOTS][RQ_QOS_END];

/* What a cancel has yet to do, once it holds no lock. */
struct cancel {
    struct rq_wakes wakes;
    struct rq_stop_listener *scopes, *others;
};

static rq_scope *child_of(struct rq_stop_listener *listener)
{
    return rq_container_of(listener, struct rq_scope_parent, listener)->child;
}

int rq_scope_settle(rq_scope *scope, int cause)
{
    unsigned char first = 0; /* the exchange pairs with itself */
    return atomic_compare_exchange_strong(&scope->first_cause, &first, cause) ? cause : first;
}

/* An earlier deadline stays the cause, unless @parent, which may be NULL, was cancelled before it.
 * Return: whether the caller is the one to cancel @scope. */
static bool mark(rq_scope *scope, const rq_scope *parent)
{
    if (rq_load_relaxed(&scope->cause))
        return false;
    bool is_in_time = (parent && parent->deadline == scope->deadline &&
                       rq_load_relaxed(&parent->cause) == ECANCELED) ||
                      !rq_has_passed(scope->deadline);
    int cause = rq_scope_settle(scope, is_in_time ? ECANCELED : ETIMEDOUT);
    return atomic_compare_exchange_strong(&scope->cause, &(int){0}, cause);
}

/* A child whose last reference has gone stays in its parent's list for a moment. */
static bool try_to_retain(rq_scope *scope)
{
    for (size_t count = rq_load_relaxed(&scope->references); count;)
        if (atomic_compare_exchange_weak(&scope->references, &count, count + 1))
            return true;
    return false;
}

/* Write .cause, then read each park word; pairs with become_stoppable(), which does the reverse. */
static void tell_listeners(rq_scope *scope, struct cancel *cancel)
{
    struct rq_stop_listener **next_other = &cancel->others;
    rq_lock(&scope->lock);
    rq_fence_after_lock();
    rq_list_each (link, &scope->strands) {
        struct rq_strand *strand = rq_container_of(link, struct rq_strand, scope_link);
        if (rq_park_claim(strand, RQ_PARK_STOPPABLE, ECANCELED))
            rq_wakes_add(&cancel->wakes, strand);
    }
    rq_list_each (link, &scope->listeners) {
        struct rq_stop_listener *listener = rq_container_of(link, struct rq_stop_listener, link);
        struct rq_stop_listener **due = listener->ops ? next_other : &cancel->scopes;
        if (listener->ops ? listener->ops->keep(listener)
                          : mark(child_of(listener), scope) && try_to_retain(child_of(listener))) {
            listener->next_due = *due;
            *due = listener;
            next_other = listener->ops ? &listener->next_due : next_other;
        }
    }
    rq_unlock(&scope->lock);
}

void rq_scope_stop(rq_scope *scope)
{
    if (!mark(scope, NULL))
        return;
    struct cancel cancel = {0};
    tell_listeners(scope, &cancel);
    for (struct rq_stop_listener *listener; (listener = cancel.scopes);) {
        cancel.scopes = listener->next_due;
        tell_listeners(child_of(listener), &cancel);
        rq_scope_release(child_of(listener));
    }
    rq_wake(&cancel.wakes);

    /* Inner scopes come first, since an `on_drop` may destroy one, and so wait for its tasks. */
    for (struct rq_stop_listener *listener; (listener = cancel.others);) {
        cancel.others = listener->next_due;
        listener->ops->act(listener);
    }
}

void rq_stop_listen(struct rq_stop_listener *listener, const struct rq_stop_ops *ops,
                    rq_scope *scope)
{
    listener->ops = ops;
    listener->scope = scope->kind == RQ_SCOPE_FIXED ? NULL : scope;
    if (!listener->scope)
        return;
    rq_lock(&scope->lock);
    rq_list_append(&scope->listeners, &listener->link);
    rq_unlock(&scope->lock);
}

void rq_stop_unlisten(struct rq_stop_listener *listener)
{
    rq_scope *scope = listener->scope;
    if (!scope)
        return;
    rq_lock(&scope->lock);
    rq_list_remove(&scope->listeners, &listener->link);
    rq_unlock(&scope->lock);
    listener->scope = NULL;
}

void rq_strand_unlisten(struct rq_strand *strand)
{
    rq_scope *scope = strand->listens_to;
    rq_lock(&scope->lock);
    rq_list_remove(&scope->strands, &strand->scope_link);
    rq_unlock(&scope->lock);
    strand->listens_to = NULL;
    rq_scope_release(scope);
}

void rq_strand_listen(struct rq_strand *strand, rq_scope *scope)
{
    if (strand->listens_to)
        rq_strand_unlisten(strand);
    rq_scope_retain(scope);
    rq_lock(&scope->lock);
    rq_list_append(&scope->strands, &strand->scope_link);
    rq_unlock(&scope->lock);
    strand->listens_to = scope;
}

/* Tasks that each spawn the next would otherwise leave an endless line of scopes behind. */
static rq_scope *skip_retired(rq_scope *scope)
{
    while (scope && rq_load_acquire(&scope->is_retired) && !scope->parents[1].listener.scope &&
           !rq_load_acquire(&scope->cause))
        scope = scope->parents[0].listener.scope;
    return scope;
}

rq_scope *rq_scope_new(enum rq_scope_kind kind, rq_scope *parent, rq_scope *other_parent,
                       uint64_t deadline, size_t extra)
{
    rq_scope *scope = rq_alloc(sizeof *scope + extra);
    if (!scope)
        return NULL;
    rq_scope *parents[] = {skip_retired(parent), skip_retired(other_parent)};
    bool is_explicit = kind == RQ_SCOPE_EXPLICIT;
    rq_store_relaxed(&scope->cause, 0);
    rq_store_relaxed(&scope->first_cause, 0);
    scope->kind = kind;
    scope->is_detached = false;
    rq_store_relaxed(&scope->is_retired, false);
    scope->deadline = deadline;
    scope->owner = is_explicit ? scope : parent ? parent->owner : NULL;
    rq_store_relaxed(&scope->references, 1);
    rq_store_relaxed(&scope->lock.held, 0);
    scope->generation = rq_runtime.generation;
    scope->depth = (parent ? parent->depth : 0) + is_explicit;
    scope->strands.first = scope->listeners.first = scope->waiters.first = NULL;
    rq_store_relaxed(&scope->work, 0);
    scope->name = NULL;
    for (int i = 0; i < 2; i++) {
        scope->parents[i].listener.scope = NULL;
        scope->parents[i].child = scope;
        if (parents[i])
            scope->deadline = rq_min(scope->deadline, parents[i]->deadline);
    }
    /* From here on a parent's canceller can reach it. */
    for (int i = 0; i < 2; i++) {
        if (!parents[i])
            continue;
        rq_scope_retain(parents[i]);
        rq_stop_listen(&scope->parents[i].listener, NULL, parents[i]);
        if (rq_load_acquire(&parents[i]->cause))
            mark(scope, parents[i]);
    }
    return scope;
}

/* If that was the last reference, add @scope to a list that runs through its first listener, which
 * no canceller can take any more. A scope from before a fork is left as it lies. */
static void release_into(rq_scope *scope, struct rq_stop_listener **unused)
{
    /* The subtraction pairs with itself: all use comes before the free. */
    if (scope && scope->kind > RQ_SCOPE_ROOT && atomic_fetch_sub(&scope->references, 1) == 1 &&
        scope->generation == rq_runtime.generation) {
        scope->parents[0].listener.next_due = *unused;
        *unused = &scope->parents[0].listener;
    }
}

void rq_scope_release(rq_scope *scope)
{
    struct rq_stop_listener *unused = NULL;
    for (release_into(scope, &unused); unused; rq_free(scope)) {
        scope = child_of(unused);
        unused = unused->next_due;
        rq_assert(!scope->strands.first && !scope->listeners.first);
        for (int i = 0; i < 2; i++) {
            rq_scope *parent = scope->parents[i].listener.scope;
            rq_stop_unlisten(&scope->parents[i].listener);
            release_into(parent, &unused);
        }
    }
}

rq_scope *rq_stop_source_begin_ask(struct rq_stop_source *source)
{
    rq_scope *scope = NULL;
    if (!atomic_compare_exchange_strong(&source->scope, &scope, &asked)) /* pairs with scope_of() */
        rq_scope_retain(scope); /* a task that sees the stop may destroy the source */
    return scope;
}

void rq_stop_source_finish_ask(rq_scope *begun)
{
    if (begun)
        rq_scope_stop(begun);
    rq_scope_release(begun);
}

void rq_stop_source_retire(struct rq_stop_source *source)
{
    rq_scope *scope = rq_load_relaxed(&source->scope);
    if (scope == &asked)
        return;
    rq_store_release(&scope->is_retired, true); /* pairs with skip_retired() */
    rq_scope_release(scope);
}

static rq_scope *scope_of(struct rq_stop_source *source, rq_scope *parent, rq_scope *other_parent)
{
    rq_scope *seen = rq_load_acquire(&source->scope), *made = NULL;
    while (!seen || seen == &asked) {
        if (!made && !(made = rq_scope_new(RQ_SCOPE_IMPLICIT, parent, other_parent, RQ_FOREVER, 0)))
            return NULL;
        if (seen)
            mark(made, NULL);
        if (atomic_compare_exchange_strong(&source->scope, &seen, made))
            return made;
    }
    rq_scope_release(made);
    return seen;
}

rq_scope *rq_stops_scope(struct rq_stops stops)
{
    rq_scope *shared = stops.shared ? scope_of(stops.shared, NULL, NULL) : &rq_no_scope;
    if (!shared)
        return NULL;
    if (stops.own)
        return scope_of(stops.own, stops.scope, shared);
    return stops.scope ? stops.scope : shared;
}

static int cause_of(const struct rq_stop_source *source)
{
    rq_scope *scope = source ? rq_load_acquire(&source->scope) : NULL;
    return scope ? rq_scope_cause(scope) : 0;
}

int rq_stops_cause(struct rq_stops stops)
{
    int cause = cause_of(stops.own);
    if (!cause && stops.scope)
        cause = rq_scope_cause(stops.scope);
    return cause ? cause : cause_of(stops.shared);
}

rq_scope *rq_root_scope(enum rq_root root)
{
    return &roots[root][rq_worker_class()].scope;
}

void rq_cancel_roots(enum rq_root root)
{
    for (int qos = 0; qos < RQ_QOS_END; qos++)
        rq_scope_stop(&roots[root][qos].scope);
}

void rq_renew_roots(void)
{
    for (int root = 0; root < RQ_ROOTS; root++)
        for (int qos = 0; qos < RQ_QOS_END; qos++)
            atomic_store(&roots[root][qos].scope.cause, 0);
}

__attribute__((constructor(101))) void rq_forget_roots(void)
{
    for (int root = 0; root < RQ_ROOTS; root++)
        for (int qos = 0; qos < RQ_QOS_END; qos++)
            roots[root][qos].scope = (rq_scope){.kind = RQ_SCOPE_ROOT, .deadline = RQ_FOREVER};
}
