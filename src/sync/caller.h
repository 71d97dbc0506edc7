/* caller.h - who holds a lock: a task, wherever it runs, or outside a task a thread. */
#ifndef RQ_SYNC_CALLER_H
#define RQ_SYNC_CALLER_H

#include "queue/scope.h"

/* Never 0, and never given to another. */
uint64_t rq_caller_id_anew(void);

/* The same, but only for a function that has not waited yet: it reads a thread-local inline. */
static inline uint64_t rq_caller_id(void)
{
    const struct rq_scope *scope = rq_this_worker ? rq_this_worker->locals : NULL;
    uint64_t id = 0;
    if (scope && !scope->drops)
        id = scope->task ? scope->task->id : rq_load_relaxed(&scope->post_id);
    return rq_likely(id) ? id : rq_caller_id_anew();
}

#endif
