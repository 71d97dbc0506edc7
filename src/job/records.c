/* records.c - keeps the latest finished jobs, and reuses or frees the rest. */
#include "job/records.h"

enum {
    SUBMITS_PER_LEDGER_VISIT = RQ_TUNED(64, 2),
    /* Each stale list holds at most this part of .keep, which makes the documented quarter. */
    STALE_PART = 8,
    MOST_STALE = 4096
};

static rq_job *job_of(struct rq_item *item)
{
    return item ? rq_container_of(item, rq_job, item) : NULL;
}

static void collect_stale(rq_dispatcher *dispatcher)
{
    rq_lock(&dispatcher->ledger.lock);
    dispatcher->front.stale = dispatcher->ledger.stale;
    dispatcher->ledger.stale = (struct rq_chain){0};
    rq_unlock(&dispatcher->ledger.lock);
}

/* Return: a forgotten job that has yet to lose the table's reference, or NULL. */
static rq_job *forget_one(rq_dispatcher *dispatcher)
{
    struct rq_job_front *front = &dispatcher->front;
    rq_job *job = job_of(rq_chain_pop(&front->stale));
    if (job)
        rq_job_table_remove(&front->table, job);
    if (!front->stale.first &&
        (job || rq_load_relaxed(&front->accepted) % SUBMITS_PER_LEDGER_VISIT == 0))
        collect_stale(dispatcher);
    return job;
}

static void prefetch_stale(struct rq_job_front *front)
{
    if (front->stale.first) {
        rq_job_table_prefetch(&front->table, &job_of(front->stale.first)->id);
        rq_job_prefetch(job_of(front->stale.first->next));
    }
}

rq_job *rq_job_record_new(rq_dispatcher *dispatcher, size_t size)
{
    size = (size + 63) / 64 * 64;
    rq_job *job = forget_one(dispatcher);
    if (job)
        rq_lock(&job->lock);
    prefetch_stale(&dispatcher->front);
    if (job && job->references == 1 && job->size == size && !job->message)
        return job;
    if (job)
        rq_job_unlock_and_let_go(job);
    if ((job = rq_alloc(size)))
        job->size = (uint32_t)size;
    return job;
}

struct rq_chain rq_job_record_keep(rq_dispatcher *dispatcher, rq_job *job)
{
    struct rq_job_ledger *ledger = &dispatcher->ledger;
    struct rq_chain excess = {0};
    rq_chain_append(&ledger->kept, rq_chain_of(&job->item));
    if (ledger->kept.count > dispatcher->keep) {
        rq_chain_append(&ledger->stale, rq_chain_of(rq_chain_pop(&ledger->kept)));
        rq_prefetch_for_write(ledger->kept.first);
    }
    if (rq_unlikely(ledger->stale.count > rq_min(dispatcher->keep / STALE_PART, MOST_STALE))) {
        excess = ledger->stale;
        ledger->stale = (struct rq_chain){0};
    }
    return excess;
}

void rq_jobs_forget(rq_dispatcher *dispatcher, struct rq_chain jobs)
{
    rq_lock(&dispatcher->front.lock);
    /* Those that wait to be reused are older still, and no submit may come for them. */
    rq_chain_append(&jobs, dispatcher->front.stale);
    dispatcher->front.stale = (struct rq_chain){0};
    for (struct rq_item *item = jobs.first; item; item = item->next)
        rq_job_table_remove(&dispatcher->front.table, job_of(item));
    rq_unlock(&dispatcher->front.lock);

    for (rq_job *job; (job = job_of(rq_chain_pop(&jobs)));) {
        rq_lock(&job->lock);
        rq_job_unlock_and_let_go(job);
    }
}
