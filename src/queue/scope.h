/* scope.h - whose code the calling thread is running: a queue's task, or an on_drop within it. */
#ifndef RQ_QUEUE_SCOPE_H
#define RQ_QUEUE_SCOPE_H

#include "queue/state.h"
#include "sched/watchdog.h"

/* It lives on the stack of the call that runs that code. */
struct rq_scope {
    struct rq_subject subject;
    rq_queue *queue;
    struct rq_task *task;     /* NULL for a plain post and for drops */
    _Atomic uint64_t post_id; /* a plain post gets an id only if someone asks */
    struct rq_scope *outer;
    bool drops;
};

extern RQ_HIDDEN RQ_THREAD_LOCAL struct rq_scope *rq_this_scope;

void rq_scope_describe(struct rq_subject *subject, bool callback_wanted,
                       struct rq_description *out);

static inline void rq_scope_enter(struct rq_scope *scope, rq_queue *queue, bool drops)
{
    *scope = (struct rq_scope){
        .subject = {rq_scope_describe}, .queue = queue, .outer = rq_this_scope, .drops = drops};
    rq_this_scope = scope;
}

static inline void rq_scope_leave(struct rq_scope *scope)
{
    rq_this_scope = scope->outer;
}

/* Whether the caller is a task or an on_drop of @queue, which cannot go quiet until it returns. */
bool rq_is_within(const rq_queue *queue);

/* Whether the caller holds the only slot of @queue. */
bool rq_holds_only_slot(const rq_queue *queue);

/* With the lock held: whether an unfinished @task can get its outcome only after the caller. */
bool rq_is_behind_caller(const struct rq_task *task);

#endif
