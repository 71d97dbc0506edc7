/* scope.h - whose code the calling thread is running: a queue's task, or an on_drop within it. */
#ifndef RQ_QUEUE_SCOPE_H
#define RQ_QUEUE_SCOPE_H

#include "base/usdt.h"
#include "queue/state.h"

/* It lives on the stack of the call that runs that code. */
struct rq_scope {
    struct rq_subject subject;
    rq_queue *queue;
    struct rq_task *task;     /* NULL for a plain post and for drops */
    _Atomic uint64_t post_id; /* a plain post gets an id only if someone asks */
    _Atomic(rq_fn) function;  /* the task's, or NULL */
    struct rq_scope *outer;
    bool drops;
    bool was_suspended; /* its task no longer counts among the queue's .runners */
};

extern RQ_HIDDEN const struct rq_subject_hooks rq_scope_hooks;

/* Begin the outermost scope of a worker. */
static inline void rq_scope_enter_visit(struct rq_scope *scope, rq_queue *queue,
                                        struct rq_worker *worker)
{
    *scope = (struct rq_scope){.subject = {&rq_scope_hooks, worker}, .queue = queue};
    worker->locals = scope;
}

static inline void rq_scope_leave_visit(struct rq_scope *scope)
{
    scope->subject.worker->locals = NULL;
}

/* Return: the caller's, or NULL. */
struct rq_scope *rq_innermost_scope(void);

uint64_t rq_scope_task_id(struct rq_scope *scope);

static RQ_ALWAYS_INLINE void rq_call_task(rq_queue *queue, struct rq_post post)
{
    RQ_USDT(start, queue, post.fn, post.arg);
    post.fn(post.arg);
    RQ_USDT(finish, queue);
}

/* For the supervisor, while a task keeps @queue from going quiet. */
void rq_describe_queue(rq_queue *queue, struct rq_description *out);
void rq_pin_for_report(rq_queue *queue, struct rq_description *out);

/* Around on_drop and on_destroyed, on any thread. */
void rq_scope_enter_drop(struct rq_scope *scope, rq_queue *queue);
void rq_scope_leave_drop(struct rq_scope *scope);

/* Around a task that a driver runs, on any thread. It is left in the same way. */
void rq_scope_enter_driven(struct rq_scope *scope, rq_queue *queue, struct rq_task *task);

/* Whether the caller is a task or an on_drop of @queue, which cannot go quiet until it returns. */
bool rq_is_within(const rq_queue *queue);

/* Whether the caller holds the only slot of @queue. */
bool rq_holds_only_slot(const rq_queue *queue);

/* With the lock held: whether an unfinished @task can get its outcome only after the caller. */
bool rq_is_behind_caller(const struct rq_task *task);

#endif
