/* task_list.c - has the supervisor look at every task. A task cannot end while it is looked at, so
 * that is not left to the caller, who may be of a low class and be preempted. */
#include "sched/monitor/task_list.h"

#include "sched/core/fiber_pool.h"
#include "sched/core/lifecycle.h"

#include <ringq/memory.h>
#include <semaphore.h>
#include <unistd.h>

enum {
    MOST_SUSPENDED = 10000 /* a few milliseconds of the supervisor's */
};

struct request {
    struct rq_item item;
    struct rq_task_list list;
    sem_t answered;
};

static struct rq_inbox requests;

/* The caller may be a task, which must be listed as it is and not as waiting for the list. */
struct rq_task_list rq_task_list_get(void)
{
    struct request request = {0};
    if (!rq_runtime_try_join())
        return request.list;
    sem_init(&request.answered, 0, 0);
    rq_inbox_add(&requests, &request.item);
    rq_supervisor_alert();
    (void)TEMP_FAILURE_RETRY(sem_wait(&request.answered));
    sem_destroy(&request.answered);
    rq_runtime_leave();
    return request.list;
}

static bool add_task(struct rq_strand *strand, void *context)
{
    struct rq_task_list *list = context;
    struct rq_watch *watch = strand->watch;
    uint64_t progress = atomic_load(&watch->progress);
    if (progress % 2 == 0)
        return false;
    bool is_on_thread = rq_load_relaxed(&rq_load_acquire(&strand->worker)->strand) == strand;
    struct rq_listed_task *task =
        is_on_thread || list->tasks.count < MOST_SUSPENDED ? rq_alloc(sizeof *task) : NULL;
    list->left_out += !task;
    if (task && rq_watch_pin(watch, progress)) {
        rq_watch_note_seen(watch, progress);
        rq_task_snapshot_take(&task->snapshot, watch, false);
        rq_watch_unpin(watch);
        rq_chain_append(&list->tasks, rq_chain_of(&task->item));
    } else {
        rq_free(task);
    }
    return false;
}

void rq_task_lists_answer(void)
{
    struct rq_chain taken = rq_inbox_take(&requests);
    for (struct rq_item *item; (item = rq_chain_pop(&taken));) {
        struct request *request = rq_container_of(item, struct request, item);
        rq_each_class (qos)
            rq_fiber_pool_each(qos, add_task, &request->list);
        rq_each_class (qos)
            rq_each_worker (worker, qos)
                add_task(rq_worker_home(worker), &request->list);
        sem_post(&request->answered);
    }
}

void rq_task_lists_forget(void)
{
    rq_store_relaxed(&requests.newest, NULL);
}
