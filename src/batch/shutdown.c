/* shutdown.c - finds batches through their queues, and acts as their waiter would. */
#include "batch/shutdown.h"

#include "batch/output.h"
#include "batch/workers.h"
#include "queue/eviction.h"
#include "sched/task/context.h"

static void resume(void *owner)
{
    rq_batch *batch = owner;
    rq_lock(&batch->lock);
    if (!batch->paused) {
        rq_unlock(&batch->lock);
        return;
    }
    batch->paused = false;
    rq_batch_start_workers(batch);
}

/* With the lock held. Return: the new end of the list. */
static struct rq_unit_record **list_output(const struct rq_chain *units, bool all_are_finished,
                                           struct rq_unit_record **end)
{
    struct rq_item *item = units->first;
    for (size_t i = 0; i < units->count; i++, item = item->next) {
        struct rq_unit_record *record = rq_unit_record_of(item);
        if ((all_are_finished || record->finished) && rq_unit_has_output(record)) {
            *end = record;
            end = &record->buffers->next_with_output;
        }
    }
    return end;
}

/* No record is freed while the caller is the collector. */
static void flush(void *owner)
{
    rq_batch *batch = owner;
    struct rq_unit_record *record = NULL;
    rq_lock(&batch->lock);
    if (!batch->collector && !batch->destroying)
        *list_output(&batch->started, false, list_output(&batch->ready, true, &record)) = NULL;
    if (record)
        batch->collector = rq_current_strand();
    rq_unlock(&batch->lock);
    if (!record)
        return;
    rq_progress_bar_hide(&batch->bar);
    for (; record; record = record->buffers->next_with_output)
        rq_batch_pass_output_on(batch, record);
    rq_lock(&batch->lock);
    batch->collector = NULL;
    rq_batch_unlock_and_wake(batch);
}

/* As a callback, the caller may still post during the drain. */
static void for_each_batch(void (*visit)(void *owner))
{
    struct rq_context callbacks;
    rq_context_enter_callback(&callbacks, NULL);
    rq_queues_each_owner(RQ_KIND_BATCH, visit);
    rq_context_leave(&callbacks);
}

void rq_batches_resume(void)
{
    for_each_batch(resume);
}

void rq_batches_flush(void)
{
    for_each_batch(flush);
}
