/* context.c - tasks' ids, their ends, and the public calls that ask about the calling task. */
#include "sched/task/context.h"

#include "base/error.h"
#include "sched/core/loan.h"

#include <pthread.h>
#include <ringq/task.h>

enum {
    IDS_PER_BLOCK = 1024
};

RQ_NOINLINE uint64_t rq_new_task_id(void)
{
    static _Atomic uint64_t issued; /* threads take blocks, so that they do not share this line */
    static RQ_THREAD_LOCAL uint64_t latest;
    if (latest % IDS_PER_BLOCK == 0)
        latest = atomic_fetch_add_explicit(&issued, IDS_PER_BLOCK, memory_order_relaxed);
    return ++latest;
}

RQ_NOINLINE uint64_t rq_thread_id(void)
{
    static RQ_THREAD_LOCAL uint64_t id;
    return id ? id : (id = rq_new_task_id());
}

uint64_t rq_context_id(struct rq_context *context)
{
    uint64_t id = atomic_load(&context->id);
    if (!id) /* the task and the supervisor may both ask */
        atomic_compare_exchange_strong(&context->id, &id, rq_new_task_id());
    return atomic_load(&context->id);
}

uint64_t rq_find_caller_id(struct rq_strand *strand)
{
    struct rq_context *context = strand->watch ? rq_acting_context(strand) : NULL;
    return context ? rq_context_id(context) : rq_thread_id();
}

void rq_run_exit_hooks(struct rq_task_exit_hook **hooks)
{
    for (struct rq_task_exit_hook *hook; (hook = *hooks);) {
        *hooks = hook->next;
        hook->on_exit(hook);
    }
}

static void end_thread(struct rq_task_exit_hook *hook)
{
    (void)hook;
    pthread_exit(NULL); /* the tasks that would follow are the parent's to run */
}

void rq_context_orphan(void)
{
    static struct rq_task_exit_hook hook = {.on_exit = end_thread};
    struct rq_strand *strand = rq_current_strand();
    strand->scope = NULL;
    strand->scope_visit = NULL;
    rq_each_context (context, strand) {
        rq_store_relaxed(&context->scope, NULL);
        context->stops_of = NULL;
    }
    if (!strand->watch)
        return;
    rq_each_context (context, strand)
        if (!context->is_callback || context->is_watched)
            context->exit_hooks = &hook;
    rq_this_strand = NULL;
}

rq_scope *rq_find_current_scope(struct rq_strand *strand)
{
    struct rq_context *context = strand->context;
    if (!context || !context->stops_of)
        return !context && strand->scope ? strand->scope : &rq_no_scope;
    rq_scope *scope = rq_stops_scope(context->stops_of(context));
    rq_set_current_scope(strand, scope);
    return scope;
}

static int present_cause(const struct rq_strand *strand)
{
    if (strand->context)
        return rq_stop_cause_of(strand->context);
    return strand->scope ? rq_scope_cause(strand->scope) : 0;
}

/* Only a scope remembers which of several stops came first, so a stopped task gets one. */
RQ_NOINLINE int rq_find_stop_cause(struct rq_strand *strand)
{
    int cause = present_cause(strand);
    if (!cause || !strand->context)
        return cause;
    int saved_errno = errno;
    rq_scope *scope = rq_current_scope(strand);
    errno = saved_errno;
    int remembered = scope ? rq_scope_cause(scope) : 0;
    if (!remembered) /* the canceller is still on its way down to that scope */
        rq_set_current_scope(strand, NULL);
    return remembered ? remembered : cause;
}

RQ_NOINLINE int rq_fail_for_stop(int cause)
{
    const struct rq_strand *strand = rq_current_strand();
    const rq_scope *scope = strand->context ? atomic_load(&strand->context->scope) : strand->scope;
    const char *name = scope && scope->owner ? scope->owner->name : NULL;
    if (name)
        return rq_failf(cause,
                        cause == ECANCELED ? "work in scope \"%s\" was asked to stop"
                                           : "scope \"%s\" has passed its deadline",
                        name);
    return rq_fail(cause, cause == ECANCELED ? "the caller was asked to stop"
                                             : "the caller's scope has passed its deadline");
}

bool rq_current_is_asked_to_stop(void)
{
    return present_cause(rq_current_strand());
}

bool rq_is_within(const rq_queue *queue)
{
    rq_each_context (context, rq_current_strand())
        if (context->queue == queue)
            return true;
    return false;
}

uint64_t rq_current_task_id(void)
{
    struct rq_context *context = rq_task_context(rq_current_strand());
    return context ? rq_context_id(context) : 0;
}

rq_queue *rq_current_queue(void)
{
    struct rq_context *context = rq_task_context(rq_current_strand());
    return context ? context->queue : NULL;
}

rq_qos rq_current_qos(void)
{
    struct rq_strand *strand = rq_current_strand();
    const struct rq_context *context = rq_task_context(strand);
    return !context ? RQ_QOS_UNSET : context->own_qos ? context->own_qos : rq_own_class(strand);
}
