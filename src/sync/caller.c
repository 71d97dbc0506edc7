/* caller.c - gives ids to threads and to plain posts, on their first lock. */
#include "sync/caller.h"

#include "queue/record.h"

RQ_NOINLINE uint64_t rq_caller_id_anew(void)
{
    struct rq_scope *scope = rq_this_worker ? rq_this_worker->locals : NULL;
    if (!scope)
        return rq_thread_id();

    /* An on_drop acts for its task. Outside any task it can change threads too. */
    while (scope->drops && scope->outer)
        scope = scope->outer;
    return rq_scope_task_id(scope);
}
