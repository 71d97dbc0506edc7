/* record.c - task records, their ids and their reference counts. */
#include "queue/record.h"

#include "queue/latch.h"
#include "queue/references.h"

#include <string.h>

enum {
    IDS_PER_BLOCK = 1024
};

uint64_t rq_new_task_id(void)
{
    static _Atomic uint64_t issued; /* threads take blocks, so that they do not share this line */
    static RQ_THREAD_LOCAL uint64_t latest;
    if (latest % IDS_PER_BLOCK == 0)
        latest = atomic_fetch_add_explicit(&issued, IDS_PER_BLOCK, memory_order_relaxed);
    return ++latest;
}

uint64_t rq_thread_id(void)
{
    static RQ_THREAD_LOCAL uint64_t id;
    return id ? id : (id = rq_new_task_id());
}

struct rq_task *rq_record_new(rq_queue *queue, struct rq_post post, const rq_task_opts *opts,
                              size_t name_length, bool has_handle)
{
    bool has_annex = opts->expire_ns || opts->watchdog_ns || opts->on_overrun ||
                     opts->completions || opts->stack_size;
    struct rq_task *task = rq_alloc(sizeof *task + has_annex * sizeof *task->annex +
                                    (name_length ? name_length + 1 : 0));
    if (!task)
        return NULL;
    /* Field by field: gcc clears a struct this large with an instruction that takes 10 ns. */
    task->node.place = 0;
    task->waiters.first = NULL;
    task->queue = queue;
    task->post = post;
    task->on_drop = opts->on_drop;
    task->id = rq_new_task_id();
    rq_store_relaxed(&task->life, RQ_REFERENCE * (1 + has_handle));
    rq_store_relaxed(&task->place, RQ_DELAYED);
    task->qos = opts->qos ? opts->qos : queue->usual_qos;
    task->boost = 0;
    task->claimed = false;
    task->lane = queue->serial ? RQ_LANE_NORMAL : RQ_LANE_NORMAL - opts->priority;
    task->at_head = opts->at_head;
    task->has_handle = has_handle;
    task->has_annex = has_annex;
    task->has_name = name_length > 0;
    if (has_annex)
        *task->annex = (struct rq_task_annex){
            RQ_FOREVER,    opts->watchdog_ns, opts->on_overrun,
            opts->context, opts->completions, (uint8_t)rq_stack_order_of(opts->stack_size)};
    if (name_length)
        memcpy(&task->annex[has_annex], opts->name, name_length + 1);
    if (has_handle)
        rq_queue_hold_for_handle(queue);
    return task;
}

void rq_record_free(struct rq_task *task)
{
    if (task->has_handle)
        rq_queue_let_go_for_handle(task->queue);
    else if (!task->queue && rq_lock_of(task))
        rq_lock(&task->latch.lock); /* outlast rq_latch_finish() */
    rq_free(task);
}

unsigned rq_task_retain(rq_task *task)
{
    return task ? atomic_fetch_add(&task->life, RQ_REFERENCE) / RQ_REFERENCE : 0;
}

unsigned rq_task_release(rq_task *task)
{
    if (!task)
        return 0;
    /* Both pair with the subtraction and with rq_conclude(): all use comes before the free. Nobody
     * can add to the only reference, so that one need not be subtracted. */
    unsigned before = rq_load_acquire(&task->life) / RQ_REFERENCE;
    if (before > 1)
        before = atomic_fetch_sub(&task->life, RQ_REFERENCE) / RQ_REFERENCE;
    if (before == 1)
        rq_record_free(task);
    return before;
}

uint64_t rq_task_id(const rq_task *task)
{
    return task ? task->id : 0;
}
