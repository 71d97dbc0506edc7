/* probe.c - times probed tasks for the histograms, the trace and the limit on waiting. */
#include "queue/probe.h"

#include "queue/tally.h"
#include "sched/start_watch.h"
#include "sched/trace.h"

#include <stdlib.h>

#define CERTAIN (UINT64_C(1) << 32)

/* A sample costs about 200 ns, much of it in cache misses. */
enum {
    USUAL_ONE_IN = 1024
};

struct rq_wait_limit {
    struct rq_start_watch watch; /* first, because that is what is freed */
    rq_overrun_fn callback;
    void *context;
    struct rq_task *record; /* NULL until it is accepted */
    rq_fn function;
};

RQ_THREAD_LOCAL uint32_t rq_probe_die;
_Atomic uint64_t rq_probe_odds = CERTAIN / USUAL_ONE_IN;
static _Atomic uint64_t sample_odds = CERTAIN / USUAL_ONE_IN;

void rq_probe_mark(void *probe)
{
    (void)probe;
    abort();
}

void rq_probes_prepare(void)
{
    for (;;) { /* again after each store, which may have overwritten a later caller's */
        uint64_t odds = atomic_load(&rq_tracing) ? CERTAIN : atomic_load(&sample_odds);
        if (atomic_load(&rq_probe_odds) == odds)
            return;
        atomic_store(&rq_probe_odds, odds);
    }
}

void rq_stats_set_sampling(uint32_t one_in)
{
    atomic_store(&sample_odds, CERTAIN / (one_in ? one_in : USUAL_ONE_IN));
    rq_probes_prepare();
}

static uint64_t start_limit_of(const rq_queue *queue, const rq_task_opts *opts)
{
    if (opts->start_limit_ns || queue->tail.die_mask)
        return opts->start_limit_ns;
    const struct rq_tally *tally = rq_load_acquire(&queue->tally);
    return tally->start_limit_ns;
}

bool rq_has_start_limit(const rq_queue *queue, const rq_task_opts *opts)
{
    uint64_t limit = start_limit_of(queue, opts);
    return limit && limit != RQ_FOREVER;
}

static void describe_late(void *task, struct rq_description *out)
{
    const struct rq_wait_limit *limit = task;
    rq_queue *queue = limit->record->queue;
    rq_describe_queue(queue, out);
    out->task_name = rq_task_name(limit->record);
    out->task_id = limit->record->id;
    out->function = limit->function;
    out->callback = limit->callback;
    out->context = limit->context;
    if (out->callback)
        rq_pin_for_report(queue, out);
    rq_tally_add(queue, late_starts);
    atomic_fetch_or(&limit->record->life, RQ_LATE); /* pairs with rq_task_is_late() */
}

static struct rq_wait_limit *new_limit(rq_queue *queue, rq_fn function, const rq_task_opts *opts)
{
    struct rq_wait_limit *limit = rq_alloc(sizeof *limit);
    if (!limit)
        return NULL;
    struct rq_tally *tally = rq_load_acquire(&queue->tally);
    rq_overrun_fn usual = tally ? tally->on_late_start : NULL;
    *limit = (struct rq_wait_limit){.watch = {.limit_ns = start_limit_of(queue, opts),
                                              .is_owed = opts->on_late_start != NULL,
                                              .describe = describe_late,
                                              .task = limit},
                                    .callback = opts->on_late_start ? opts->on_late_start : usual,
                                    .context = opts->on_late_start ? opts->context : queue->context,
                                    .function = function};
    return limit;
}

bool rq_probe_attach(rq_queue *queue, struct rq_post *post, const rq_task_opts *opts)
{
    struct rq_probe *probe = rq_alloc(sizeof *probe);
    if (!probe)
        return false;
    *probe = (struct rq_probe){.post = *post,
                               .delay_ns = opts->delay_ns,
                               .sampled = rq_probe_die < rq_load_relaxed(&sample_odds)};
    if (rq_has_start_limit(queue, opts) && !(probe->limit = new_limit(queue, post->fn, opts))) {
        rq_free(probe);
        return false;
    }
    if (rq_load_relaxed(&rq_tracing))
        probe->submitter = rq_trace_thread_id();
    if (probe->sampled || probe->submitter)
        probe->submitted_at = rq_now();
    *post = (struct rq_post){rq_probe_mark, probe};
    return true;
}

void rq_probe_accept(struct rq_task *record)
{
    struct rq_probe *probe = record->post.arg;
    if (!probe->limit)
        return;
    probe->limit->record = record;
    probe->limit->watch.qos = record->qos;
    rq_start_watch_begin(&probe->limit->watch, rq_after(probe->delay_ns));
}

struct rq_post rq_probe_detach(struct rq_post post, struct rq_task *record)
{
    struct rq_probe *probe = post.arg;
    if (probe->limit && probe->limit->record)
        rq_start_watch_end(&probe->limit->watch);
    else if (probe->limit)
        rq_free(probe->limit);
    post = probe->post;
    rq_free(probe);
    if (record)
        record->post = post;
    return post;
}

void rq_probe_run(struct rq_scope *scope, struct rq_post post)
{
    rq_queue *queue = scope->queue;
    struct rq_probe probe = *(struct rq_probe *)post.arg;
    rq_store_relaxed(&scope->function, probe.post.fn);
    post = rq_probe_detach(post, scope->task);
    bool is_traced = probe.submitter && scope->subject.worker; /* a driver's task has none */
    uint64_t began = probe.submitted_at ? rq_now() : 0;
    struct rq_traced traced = {.queue_name = queue->name,
                               .task_name = scope->task ? rq_task_name(scope->task) : "",
                               .queue_id = queue->id,
                               .function = post.fn,
                               .cause_at = probe.submitted_at,
                               .cause_tid = probe.submitter};
    if (is_traced)
        rq_trace_begin(scope->subject.worker, &traced, began);
    rq_call_task(queue, post);

    uint64_t ended = began ? rq_now() : 0, due = rq_time_add(probe.submitted_at, probe.delay_ns);
    if (is_traced)
        rq_trace_end(scope->subject.worker, ended);
    if (probe.sampled)
        rq_tally_sample(queue, began - rq_min(due, began), ended - began);
}
