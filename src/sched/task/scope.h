/* scope.h - the work in a scope, which rq_scope_wait() waits for. */
#ifndef RQ_SCHED_TASK_SCOPE_H
#define RQ_SCHED_TASK_SCOPE_H

#include "sched/task/context.h"

#include <ringq/scope.h>

/* Check the `scope` of some options, which may be NULL. Return: 0 or -ESTALE. */
int rq_check_scope_option(const rq_scope *scope);

/* Keep @scope, and count one more piece of work in the explicit scopes at or above it. */
void rq_scope_begin_work(rq_scope *scope);

/* That work has its outcome. The caller may hold a lock, and must go on to rq_wake(@wakes). */
void rq_scope_end_work(rq_scope *scope, struct rq_wakes *wakes);

/* The same with no lock held. @scope may be NULL. */
static inline void rq_scope_end_work_and_wake(rq_scope *scope)
{
    if (!scope)
        return;
    struct rq_wakes wakes = {0};
    rq_scope_end_work(scope, &wakes);
    rq_wake(&wakes);
}

/* The scope that a child of the caller inherits. Return: NULL when out of memory. */
static inline rq_scope *rq_scope_to_inherit(struct rq_strand *strand)
{
    rq_scope *scope = rq_current_scope(strand);
    return scope == &rq_no_scope ? rq_root_scope(RQ_ROOT_LAST) : scope;
}

#endif
