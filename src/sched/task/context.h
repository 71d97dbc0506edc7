/* context.h - the task context: whose code a strand is running.
 *
 * Whatever runs tasks (a queue, a driver, a batch, a job, the spawned tasks' pool, a join) puts a
 * context on its stack, enters it, and runs one task after another in it with rq_context_run().
 * Contexts nest: a job's steps run within a queue's task, and a child within its joiner. */
#ifndef RQ_SCHED_TASK_CONTEXT_H
#define RQ_SCHED_TASK_CONTEXT_H

#include "sched/task/stop.h"
#include "sched/task/watch.h"

/* What a report says of a task. */
struct rq_description {
    const char *queue_name, *task_name;
    uint64_t queue_id, task_id;
    rq_fn function;
    uint64_t tasks_waiting;
    rq_overrun_fn callback, end_callback; /* the task's own, or NULL */
    void *context, *end_context;
    void *owner;                  /* kept alive for the callbacks, until .release */
    void (*release)(void *owner); /* called on the reporter's thread */
};

struct rq_context_ops {
    /* Runs on the supervisor's thread while the task is pinned, so it must take no lock. It adds to
     * what the outer contexts have said. With @is_overrun, this is for the first report of one, and
     * the callbacks are wanted too. */
    void (*describe)(struct rq_context *self, bool is_overrun, struct rq_description *out);
    /* For an outermost context: its fiber is about to be suspended, and .was_suspended was false.
     */
    void (*on_suspension)(struct rq_context *self);
    /* Or NULL. Like .describe: the best class that waits for the task; see rq_class_waiting_for().
     */
    rq_qos (*owed)(struct rq_context *self);
    /* Or NULL. While the task's wait is pinned: the object of a join that waits for the task. */
    const void *(*parent_of)(struct rq_context *self);
    /* Or NULL. Likewise: a key for the only slot of several queues, if the task holds one. */
    const void *(*slot_of)(struct rq_context *self);
};

/* Something that the running task has been given, and that is told when the task ends. */
struct rq_task_exit_hook {
    struct rq_task_exit_hook *next;
    void (*on_exit)(struct rq_task_exit_hook *self);
};

/* One task, as its runner hands it to rq_context_run(). */
struct rq_task_info {
    rq_task *handle;   /* or NULL */
    uint64_t id;       /* or 0: it gets one only if someone asks */
    rq_fn function;    /* for reports, or NULL */
    uint64_t limit_ns; /* its own watchdog limit, or 0 */
    rq_scope *scope;   /* or NULL: if it needs one, the context's .stops_of is asked */
};

struct rq_context {
    /* The runner sets these before it enters. */
    const struct rq_context_ops *ops; /* or NULL */
    rq_queue *queue;                  /* or NULL */
    /* What can stop the running task; NULL if nothing can. The supervisor calls it too. */
    struct rq_stops (*stops_of)(const struct rq_context *self);
    rq_scope *counts_in; /* or NULL: a scope whose work a callback ends, though it is not in it */
    bool is_callback;    /* such as an on_drop, which acts for the task around it */
    bool is_watched;     /* the watchdog times its tasks, in place of any outer one */
    bool holds_up_queue; /* even while its task waits for input, no other can start */

    uint8_t own_qos;    /* or 0: the running task's class, if it was started in a higher one */
    bool was_suspended; /* see .on_suspension; the runner clears it */
    struct rq_strand *strand;
    struct rq_context *outer;
    rq_task *handle; /* the running task's, as are the rest */
    _Atomic uint64_t id;
    _Atomic(rq_fn) function;
    _Atomic(rq_scope *) scope; /* or NULL; the supervisor reads it while the task is pinned */
    struct rq_task_exit_hook *exit_hooks;
    struct rq_node *node; /* src/graph's: the spawned task, else the parent of its children */
    /* src/graph's too; see fork_join.c. A second call made in place has a .forker, which stands for
     * the node that it would have had as a spawned task. */
    struct rq_fork *forks;
    const struct rq_node *forker;
};

static inline void rq_context_enter(struct rq_context *context, struct rq_strand *strand)
{
    context->strand = strand;
    context->outer = strand->context;
    strand->context = context;
    if (context->is_watched && context->outer)
        rq_watch_end(strand->watch);
}

/* Empty a list of hooks, the latest first. They may add more. */
void rq_run_exit_hooks(struct rq_task_exit_hook **hooks);

static inline void rq_context_leave(struct rq_context *context)
{
    rq_assert(context->strand->context == context);
    if (rq_unlikely(context->exit_hooks)) /* a callback's, outside any task */
        rq_run_exit_hooks(&context->exit_hooks);
    context->strand->context = context->outer;
}

/* Call body(arg) as @task. It may return on another thread. If the context is watched, the caller
 * must go on to rq_context_forget() before it frees anything that a description refers to. */
static RQ_ALWAYS_INLINE void rq_context_run(struct rq_context *context, struct rq_task_info task,
                                            rq_fn body, void *arg)
{
    struct rq_watch *watch = context->is_watched ? context->strand->watch : NULL;
    context->handle = task.handle;
    rq_store_relaxed(&context->id, task.id);
    rq_store_relaxed(&context->function, task.function);
    rq_store_relaxed(&context->scope, task.scope);
    if (watch)
        rq_watch_begin(watch, context, task.limit_ns);
    body(arg);
    rq_assert(!rq_locks_held);
    if (rq_unlikely(context->exit_hooks))
        rq_run_exit_hooks(&context->exit_hooks);
    if (watch)
        rq_watch_end(watch);
}

/* From here on the supervisor does not look at the task; see rq_watch_pin(). That takes a full
 * fence, so call this just after the rq_lock() that every runner needs between tasks anyway. */
static inline void rq_context_forget(struct rq_context *context)
{
    rq_fence_after_lock();
    if (rq_unlikely(atomic_load(&context->strand->watch->flags)))
        rq_watch_clear(context->strand->watch, RQ_DOING_ENDED);
}

/* Begin a callback of @queue's, on any strand. It ends with rq_context_leave(). */
static inline void rq_context_enter_callback(struct rq_context *context, rq_queue *queue)
{
    *context = (struct rq_context){.queue = queue, .is_callback = true};
    rq_context_enter(context, rq_current_strand());
}

/* The strand's contexts, innermost first. */
#define rq_each_context(each, strand) /* NOLINTNEXTLINE(bugprone-macro-parentheses) */ \
    for (struct rq_context *each = (strand)->context; (each); (each) = (each)->outer)

/* Return: the innermost context that is not a callback's, or NULL. */
static inline struct rq_context *rq_task_context(const struct rq_strand *strand)
{
    struct rq_context *context = strand->context;
    while (rq_unlikely(context && context->is_callback))
        context = context->outer;
    return context;
}

/* The same, but a worker's callback outside any task acts for itself: it too can change threads. */
static inline struct rq_context *rq_acting_context(const struct rq_strand *strand)
{
    struct rq_context *context = strand->context;
    while (context && context->is_callback && (context->outer || !strand->watch))
        context = context->outer;
    return context;
}

rq_scope *rq_find_current_scope(struct rq_strand *strand);

/* The scope that the strand's code runs in. Return: NULL when out of memory. */
static inline rq_scope *rq_current_scope(struct rq_strand *strand)
{
    rq_scope *scope = strand->context ? rq_load_relaxed(&strand->context->scope) : NULL;
    return rq_likely(scope) ? scope : rq_find_current_scope(strand);
}

static inline void rq_set_current_scope(struct rq_strand *strand, rq_scope *scope)
{
    if (strand->context)
        rq_store_release(&strand->context->scope, scope); /* pairs with rq_stop_cause_of() */
    else
        strand->scope = scope;
}

/* Return: 0, or ECANCELED or ETIMEDOUT if the task in @context is stopped. It takes no lock. */
static inline int rq_stop_cause_of(const struct rq_context *context)
{
    rq_scope *scope = atomic_load(&context->scope);
    if (rq_likely(scope))
        return rq_scope_cause(scope);
    return context->stops_of ? rq_stops_cause(context->stops_of(context)) : 0;
}

int rq_find_stop_cause(struct rq_strand *strand);

/* The same for the caller's own strand, which from then on always gets that cause. */
static inline int rq_stop_cause(struct rq_strand *strand)
{
    rq_scope *scope = strand->context ? rq_load_relaxed(&strand->context->scope) : NULL;
    return rq_likely(scope) ? rq_scope_cause(scope) : rq_find_stop_cause(strand);
}

/* Record that the caller is stopped, by @cause. Return: -@cause. */
int rq_fail_for_stop(int cause);

/* Return: 0; or -ECANCELED or -ETIMEDOUT if the caller is stopped, with the cause recorded. */
static inline int rq_check_stop(void)
{
    int cause = rq_stop_cause(rq_current_strand());
    return rq_likely(!cause) ? 0 : rq_fail_for_stop(cause);
}

/* Whether the caller is a task or a callback of @queue, which cannot go quiet until it returns. */
bool rq_is_within(const rq_queue *queue);

uint64_t rq_new_task_id(void);
uint64_t rq_context_id(struct rq_context *context);

/* An id for the calling thread. Unlike a pthread_t, it is never given to a later one. */
uint64_t rq_thread_id(void);

uint64_t rq_find_caller_id(struct rq_strand *strand);

/* Who a lock's holder is: a task on a worker, wherever it moves, and otherwise the thread. */
static inline uint64_t rq_id_of_caller(struct rq_strand *strand)
{
    const struct rq_context *context = strand->watch ? strand->context : NULL;
    uint64_t id = context && !context->is_callback ? rq_load_relaxed(&context->id) : 0;
    return rq_likely(id) ? id : rq_find_caller_id(strand);
}

static inline uint64_t rq_caller_id(void)
{
    return rq_id_of_caller(rq_current_strand());
}

/* In a child forked by a task: its thread is no worker any more, and ends when the task returns. */
void rq_context_orphan(void);

#endif
