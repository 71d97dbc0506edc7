/* caller.c - gives ids to threads and to plain posts, on their first lock. */
#include "sync/caller.h"

#include "queue/record.h"

RQ_NOINLINE uint64_t rq_caller_id_anew(void)
{
    static RQ_THREAD_LOCAL uint64_t thread_id;
    struct rq_scope *scope = rq_this_worker ? rq_this_worker->locals : NULL;
    if (!scope)
        return thread_id ? thread_id : (thread_id = rq_new_task_id());

    /* The outermost is the task's. An on_drop outside any task can change threads too. */
    while (scope->outer)
        scope = scope->outer;
    if (scope->task)
        return scope->task->id;
    if (!rq_peek(&scope->post_id)) /* pairs with the supervisor's, in scope.c */
        atomic_compare_exchange_strong(&scope->post_id, &(uint64_t){0}, rq_new_task_id());
    return rq_peek(&scope->post_id);
}
