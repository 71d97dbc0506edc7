/* caller.c - gives ids to threads and to plain posts, on their first lock. */
#include "sync/caller.h"

#include "queue/record.h"

RQ_NOINLINE uint64_t rq_caller_id_anew(void)
{
    static RQ_THREAD_LOCAL uint64_t thread_id;
    struct rq_scope *scope = rq_this_worker ? rq_this_worker->locals : NULL;
    if (!scope)
        return thread_id ? thread_id : (thread_id = rq_new_task_id());

    /* An on_drop acts for its task. Outside any task it can change threads too. */
    while (scope->drops && scope->outer)
        scope = scope->outer;
    return rq_scope_task_id(scope);
}
