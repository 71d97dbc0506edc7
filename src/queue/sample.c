/* sample.c - times sampled tasks for the histograms, the trace and the limit on waiting. */
#include "queue/sample.h"

#include "queue/counters.h"
#include "queue/schedule.h"
#include "sched/monitor/start_limit.h"
#include "sched/task/trace.h"

#define CERTAIN (UINT64_C(1) << 32)

/* A sample costs about 200 ns, much of it in cache misses. */
enum {
    USUAL_ONE_IN = 1024
};

struct wait_limit {
    struct rq_start_limit watched;
    rq_overrun_fn callback;
    void *context;
    struct rq_task *record; /* NULL until it is accepted */
    rq_fn function;
};

RQ_THREAD_LOCAL uint32_t rq_sample_sequence;
_Atomic uint64_t rq_sample_odds = CERTAIN / USUAL_ONE_IN;

static _Atomic uint64_t timing_odds = CERTAIN / USUAL_ONE_IN;

void rq_samples_prepare(void)
{
    for (;;) { /* again after each store, which may have overwritten a later caller's */
        uint64_t odds = atomic_load(&rq_tracing) ? CERTAIN : atomic_load(&timing_odds);
        if (atomic_load(&rq_sample_odds) == odds)
            return;
        atomic_store(&rq_sample_odds, odds);
    }
}

void rq_stats_set_sampling(uint32_t one_in)
{
    atomic_store(&timing_odds, CERTAIN / (one_in ? one_in : USUAL_ONE_IN));
    rq_samples_prepare();
}

uint64_t rq_start_limit_of(const rq_queue *queue, const rq_task_opts *opts)
{
    uint64_t limit = opts->start_limit_ns;
    if (!limit && !queue->tail.sample_mask)
        limit = ((const struct counters *)rq_load_acquire(&queue->counters))->start_limit_ns;
    return limit == RQ_FOREVER ? 0 : limit;
}

void rq_describe_task(rq_queue *queue, const struct rq_task *task, struct rq_description *out)
{
    out->queue_name = queue->name;
    out->queue_id = queue->id;
    out->task_name = name_of(task);
    out->tasks_waiting = waiting_count(queue);
    if (out->callback || out->end_callback) {
        out->owner = queue;
        out->release = rq_queue_drop_pin;
        atomic_fetch_add(&queue->pins, 1);
    }
}

static void describe_late(struct rq_start_limit *watched, struct rq_description *out)
{
    const struct wait_limit *limit = rq_container_of(watched, struct wait_limit, watched);
    struct rq_task *record = limit->record;
    out->task_id = record->id;
    out->function = limit->function;
    out->callback = limit->callback;
    out->context = limit->context;
    rq_describe_task(record->queue, record, out);
    count_one(record->queue, late_starts);
    atomic_fetch_or(&record->status, FOUND_LATE); /* pairs with rq_task_is_late() */
}

static struct wait_limit *new_limit(rq_queue *queue, rq_fn function, const rq_task_opts *opts)
{
    struct wait_limit *limit = rq_alloc(sizeof *limit);
    if (!limit)
        return NULL;
    struct counters *counters = rq_load_acquire(&queue->counters);
    rq_overrun_fn usual = counters ? counters->on_late_start : NULL;
    *limit = (struct wait_limit){.watched = {.limit_ns = rq_start_limit_of(queue, opts),
                                             .is_owed = opts->on_late_start != NULL,
                                             .describe = describe_late},
                                 .callback = opts->on_late_start ? opts->on_late_start : usual,
                                 .context = opts->on_late_start ? opts->context : queue->context,
                                 .function = function};
    return limit;
}

bool rq_sample_attach(rq_queue *queue, struct rq_post *post, const rq_task_opts *opts)
{
    struct sample *sample = rq_alloc(sizeof *sample);
    if (!sample)
        return false;
    *sample = (struct sample){.post = *post,
                              .delay_ns = opts->delay_ns,
                              .is_timed = rq_sample_sequence < rq_load_relaxed(&timing_odds)};
    if (rq_start_limit_of(queue, opts) && !(sample->limit = new_limit(queue, post->fn, opts))) {
        rq_free(sample);
        return false;
    }
    if (rq_load_relaxed(&rq_tracing))
        sample->submitter = rq_trace_thread_id();
    if (sample->is_timed || sample->submitter)
        sample->submitted_at = rq_now();
    *post = (struct rq_post){rq_sample_run, sample};
    return true;
}

void rq_sample_accept(struct rq_task *record)
{
    struct sample *sample = record->post.arg;
    if (!sample->limit)
        return;
    sample->limit->record = record;
    sample->limit->watched.qos = record->qos;
    rq_start_limit_begin(&sample->limit->watched, sample->delay_ns);
}

struct rq_post rq_sample_detach(struct rq_post post, struct rq_task *record)
{
    struct sample *sample = post.arg;
    if (sample->limit && sample->limit->record)
        rq_start_limit_end(&sample->limit->watched);
    else
        rq_free(sample->limit);
    post = sample->post;
    rq_free(sample);
    if (record)
        record->post = post;
    return post;
}

void rq_sample_run(void *argument)
{
    struct sample sample = *(struct sample *)argument;
    struct rq_strand *strand = rq_current_strand();
    struct rq_context *context = strand->context;
    rq_queue *queue = context->queue;
    struct rq_post post = rq_sample_detach((struct rq_post){.arg = argument}, context->handle);

    bool is_traced = sample.submitter && context->is_watched; /* a driver's task is not */
    uint64_t began = sample.submitted_at ? rq_now() : 0;
    struct rq_traced traced = {.queue_name = queue->name,
                               .task_name = name_of(context->handle),
                               .queue_id = queue->id,
                               .function = post.fn,
                               .cause_at = sample.submitted_at,
                               .cause_tid = sample.submitter};
    if (is_traced)
        rq_trace_begin(strand, &traced, began);
    post.fn(post.arg);
    uint64_t ended = began ? rq_now() : 0, due = rq_time_add(sample.submitted_at, sample.delay_ns);
    if (is_traced)
        rq_trace_end(strand, ended);
    if (sample.is_timed)
        rq_counters_add_sample(queue, began - rq_min(due, began), ended - began);
}
