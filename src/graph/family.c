/* family.c - counts children that end away from their parent, and gives a parent's node to callers
 * that have none. */
#include "graph/family.h"

#include "base/thread_exit.h"
#include "os/thread.h"
#include "sched/core/config.h"

#include <ringq/memory.h>

struct parent_hook {
    struct rq_task_exit_hook hook;
    struct rq_context *context;
};

static RQ_THREAD_LOCAL struct rq_node *thread_implicit_parent;

static struct rq_node *bare_parent_new(void)
{
    struct rq_node *node = rq_alloc(sizeof *node);
    if (node)
        *node = (struct rq_node){.references = 1};
    return node;
}

static void end_thread(void *unused)
{
    (void)unused;
    if (thread_implicit_parent)
        rq_family_end(thread_implicit_parent);
    thread_implicit_parent = NULL;
}

static struct rq_node *implicit_parent_for_thread(void)
{
    static struct rq_exit_hook hook = {.on_exit = end_thread};
    return thread_implicit_parent = rq_at_thread_exit(&hook) ? bare_parent_new() : NULL;
}

static void end_task(struct rq_task_exit_hook *hook)
{
    struct rq_context *context = rq_container_of(hook, struct parent_hook, hook)->context;
    rq_family_end(context->node);
    context->node = NULL;
    rq_free(hook);
}

/* Children that ask for no size have the room that they would have on a thread of any class: half
 * of its stack at least, and as a rule all of it, since a fiber is twice its task's size. */
static uint8_t thread_like_stack_order(void)
{
    size_t size = rq_thread_default_stack_size();
    rq_each_class (qos)
        size = rq_max(size, rq_class_stack_size(qos));
    return (uint8_t)rq_stack_order_of(rq_min(size, RQ_STACK_MAX) / 2);
}

static struct rq_node *implicit_parent_for_task(struct rq_context *context)
{
    struct parent_hook *hook = rq_alloc(sizeof *hook);
    if (!hook || !(context->node = bare_parent_new())) {
        rq_free(hook);
        return NULL;
    }
    if (context->forker) {
        context->node->fn = rq_load_relaxed(&context->function);
        context->node->stack_order = context->forker->stack_order;
        context->node->exempt = context->forker->exempt;
        context->node->own_qos = context->forker->own_qos;
    } else if (context->strand->is_fiber) {
        context->node->stack_order = thread_like_stack_order();
    }
    *hook = (struct parent_hook){{context->exit_hooks, end_task}, context};
    context->exit_hooks = &hook->hook;
    return context->node;
}

struct rq_node *rq_implicit_parent(struct rq_strand *strand, bool create)
{
    struct rq_context *context = rq_acting_context(strand);
    if (!context)
        return thread_implicit_parent || !create ? thread_implicit_parent
                                                 : implicit_parent_for_thread();
    return context->node || !create ? context->node : implicit_parent_for_task(context);
}

static uint32_t unfinished(const struct rq_family *family)
{
    return (uint32_t)family->outstanding - family->ended_elsewhere;
}

void rq_family_add_outsider(struct rq_node *child)
{
    struct rq_node *parent = child->parent;
    if (!parent->family.has_outsiders)
        rq_store_relaxed(&parent->outsiders, 0);
    parent->family.has_outsiders = child->family.is_outsider = true;
    atomic_fetch_add(&parent->outsiders, 1);
}

/* With the family's lock held, once @parent has ended. An outsider leaves .outsiders before it is
 * credited, and each credit asks again. Return: the scope in which it stops counting, or NULL. */
static rq_scope *stop_counting(struct rq_node *parent)
{
    struct rq_family *family = &parent->family;
    if (!family->counts_in_scope ||
        unfinished(family) > (family->has_outsiders ? atomic_load(&parent->outsiders) : 0))
        return NULL;
    family->counts_in_scope = false;
    return parent->scope;
}

static void let_go(struct rq_node *node, rq_scope *scope)
{
    if (node)
        rq_node_release(node);
    rq_scope_end_work_and_wake(scope);
}

void rq_family_credit(struct rq_node *parent, size_t count)
{
    struct rq_family *family = &parent->family;
    struct rq_wakes wakes = {0};
    rq_lock(&family->lock);
    family->ended_elsewhere += (uint32_t)count;
    bool all_done = family->is_awaited && !unfinished(family), has_ended = family->has_ended;
    rq_scope *scope = has_ended ? stop_counting(parent) : NULL;
    if (all_done)
        rq_waiters_claim(&family->joiner, 1, &wakes);
    rq_unlock(&family->lock);
    rq_wake(&wakes);
    if (has_ended)
        let_go(all_done ? parent : NULL, scope);
}

bool rq_family_has_ended(struct rq_node *parent)
{
    rq_lock(&parent->family.lock);
    bool has_ended = parent->family.has_ended;
    rq_unlock(&parent->family.lock);
    return has_ended;
}

int rq_family_wait(struct rq_node *parent, uint64_t deadline)
{
    struct rq_family *family = &parent->family;
    int err = 0;
    rq_lock(&family->lock);
    if (unfinished(family)) {
        family->is_awaited = true;
        /* A task that raises its class marks its own node, though @parent may be a local one. */
        const struct rq_node *caller = rq_running_node(rq_current_strand());
        bool has_lower = family->has_lower || (caller && caller->family.has_lower);
        struct rq_awaited awaited = {.kind = RQ_AWAITS_CHILDREN,
                                     .object = parent,
                                     .lowest_qos = has_lower ? RQ_QOS_BACKGROUND : 0};
        struct rq_wait wait = {.what = "its children",
                               .awaited = &awaited,
                               .flags = RQ_WAIT_MAY_FAIL,
                               .waker = rq_worker_class() ? rq_worker_class() : RQ_QOS_DEFAULT};
        err = rq_wait_in(&family->joiner, &family->lock, wait, deadline);
    }
    family->outstanding = unfinished(family);
    family->ended_elsewhere = 0;
    family->is_awaited = false;
    rq_unlock(&family->lock);
    return err;
}

void rq_family_end_slowly(struct rq_node *parent)
{
    struct rq_family *family = &parent->family;
    if (family->is_outsider)
        atomic_fetch_sub(&parent->parent->outsiders, 1); /* its credit publishes this */
    if (!family->outstanding) {
        let_go(parent, family->counts_in_scope ? parent->scope : NULL);
        return;
    }
    if (parent->scope && !family->counts_in_scope) { /* its own parent is about to forget it */
        rq_scope_begin_work(parent->scope);
        family->counts_in_scope = true;
    }
    rq_lock(&family->lock);
    family->is_awaited = family->has_ended = true;
    bool done = !unfinished(family);
    rq_scope *scope = stop_counting(parent);
    rq_unlock(&family->lock);
    let_go(done ? parent : NULL, scope);
}

void rq_family_forget(void)
{
    thread_implicit_parent = NULL;
}
