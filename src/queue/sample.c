/* sample.c - times sampled tasks for the histograms, the trace and the limit on waiting. */
#include "queue/sample.h"

#include "queue/counters.h"
#include "queue/schedule.h"
#include "sched/monitor/start_limit.h"
#include "sched/task/trace.h"

#define CERTAIN (UINT64_C(1) << 32)

/* A sample costs about 200 ns, much of it in cache misses. */
#define LEAST_ODDS (CERTAIN / 4096)
#define SLOW_TASK_NS RQ_US(100)
#define NOTABLE_WAIT_NS RQ_MS(1)
enum {
    SAMPLES_TO_HALVE = 4,
    LONGEST_SLOW_BACKLOG = 1024 /* beyond this, samples would take too much memory */
};

struct wait_limit {
    struct rq_start_limit watched;
    rq_overrun_fn callback;
    void *context;
    struct rq_task *record; /* NULL until it is accepted */
    rq_fn function;
};

RQ_THREAD_LOCAL struct rq_sampler rq_sampler = {.odds = CERTAIN};
_Atomic uint64_t rq_sample_odds = LEAST_ODDS;

static _Atomic uint64_t fixed_odds; /* 0 while sampling adapts */

void rq_samples_prepare(void)
{
    for (;;) { /* again after each store, which may have overwritten a later caller's */
        uint64_t fixed = atomic_load(&fixed_odds);
        uint64_t odds = atomic_load(&rq_tracing) ? CERTAIN : fixed ? fixed : LEAST_ODDS;
        if (atomic_load(&rq_sample_odds) == odds)
            return;
        atomic_store(&rq_sample_odds, odds);
    }
}

void rq_stats_set_sampling(uint32_t one_in)
{
    atomic_store(&fixed_odds, one_in ? CERTAIN / one_in : 0);
    rq_samples_prepare();
}

/* After wants_sample(). Return: how many tasks this one counts for; 0 if it is not to be timed. */
static uint32_t weigh(rq_queue *queue)
{
    struct rq_sampler *sampler = &rq_sampler;
    unsigned tick = rq_load_relaxed(&rq_ticker.tick);
    if (sampler->tick != tick)
        *sampler = (struct rq_sampler){.number = sampler->number, .tick = tick, .odds = CERTAIN};
    uint64_t fixed = rq_load_relaxed(&fixed_odds);
    if (fixed) {
        sampler->odds = 0;
        return sampler->number < fixed;
    }
    if (rq_read_once(&queue->tail.sample_mask) == MASK_SLOW) {
        if (waiting_count(queue) >= LONGEST_SLOW_BACKLOG)
            rq_write_once(&queue->tail.sample_mask, MASK_USUAL);
        return 1;
    }
    uint64_t odds = rq_max(sampler->odds, LEAST_ODDS);
    if (sampler->number >= odds)
        return 0;
    if (++sampler->samples % SAMPLES_TO_HALVE == 0)
        sampler->odds /= 2;
    return (uint32_t)(CERTAIN / odds);
}

static void note_pace(rq_queue *queue, uint64_t run_ns)
{
    bool is_slow = run_ns >= SLOW_TASK_NS && !rq_load_relaxed(&fixed_odds) &&
                   waiting_count(queue) < LONGEST_SLOW_BACKLOG;
    uint32_t mask = rq_read_once(&queue->tail.sample_mask),
             wanted = is_slow ? MASK_SLOW : MASK_USUAL;
    if (mask != MASK_WITH_LIMIT && mask != wanted)
        rq_write_once(&queue->tail.sample_mask, wanted);
}

uint64_t rq_start_limit_of(const rq_queue *queue, const rq_task_opts *opts)
{
    uint64_t limit = opts->start_limit_ns;
    if (!limit && rq_read_once(&queue->tail.sample_mask) == MASK_WITH_LIMIT)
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
    uint32_t weight = weigh(queue);
    bool is_timed = weight && kind_of(queue) != RQ_KIND_BATCH; /* whose units are timed instead */
    struct timings *timings = is_timed ? rq_timings_of(queue) : NULL;
    bool has_limit = rq_start_limit_of(queue, opts), is_traced = rq_load_relaxed(&rq_tracing);
    if (!timings && !has_limit && !is_traced)
        return true;
    struct sample *sample = rq_alloc(sizeof *sample);
    if (!sample)
        return false;
    *sample = (struct sample){
        .post = *post, .delay_ns = opts->delay_ns, .weight = weight, .timings = timings};
    if (has_limit && !(sample->limit = new_limit(queue, post->fn, opts))) {
        rq_free(sample);
        return false;
    }
    if (is_traced)
        sample->submitter = rq_trace_thread_id();
    if (timings || is_traced)
        sample->submitted_at = rq_now();
    *post = (struct rq_post){rq_sample_run, sample};
    return true;
}

void rq_sample_mark(rq_queue *queue, struct rq_post post)
{
    const struct sample *sample = post.arg;
    if (!sample->timings)
        return;
    struct rq_line line = rq_line_of(queue);
    line.joined += waiting_count(queue) < queue->capacity && !rq_read_once(&queue->closed);
    rq_marks_add(&sample->timings->marks, line, sample->submitted_at);
}

static void change_records(struct sample *sample,
                           void (*change)(struct rq_heap *heap, struct rq_heap_node *node))
{
    struct timings *timings = sample->timings;
    rq_lock(&timings->lock);
    change(&timings->records, &sample->node);
    rq_store_relaxed(&timings->earliest, rq_heap_earliest(&timings->records));
    rq_unlock(&timings->lock);
}

void rq_sample_accept(struct rq_task *record)
{
    struct sample *sample = record->post.arg;
    if (sample->timings) {
        sample->node.time = rq_time_add(sample->submitted_at, sample->delay_ns);
        sample->is_record = true;
        change_records(sample, rq_heap_add);
    }
    if (!sample->limit)
        return;
    sample->limit->record = record;
    sample->limit->watched.qos = record->qos;
    rq_start_limit_begin(&sample->limit->watched, sample->delay_ns);
}

struct rq_post rq_sample_detach(struct rq_post post, struct rq_task *record)
{
    struct sample *sample = post.arg;
    if (sample->is_record)
        change_records(sample, rq_heap_remove);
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
    struct sample sample; /* without .node, which its neighbours in the heap may be writing */
    memcpy(&sample, argument, offsetof(struct sample, node));
    struct rq_strand *strand = rq_current_strand();
    struct rq_context *context = strand->context;
    rq_queue *queue = context->queue;
    struct rq_post post = rq_sample_detach((struct rq_post){.arg = argument}, context->handle);

    bool is_traced = sample.submitter && context->is_watched; /* a driver's task is not */
    uint64_t began = sample.submitted_at ? rq_now() : 0;
    uint64_t waited = rq_time_until(began, rq_time_add(sample.submitted_at, sample.delay_ns));
    if (sample.timings && waited >= NOTABLE_WAIT_NS) /* for the posts behind the last sample */
        rq_marks_add(&sample.timings->marks, rq_line_of(queue), rq_now());
    struct rq_traced traced = {.queue_name = queue->name,
                               .task_name = name_of(context->handle),
                               .queue_id = queue->id,
                               .function = post.fn,
                               .cause_at = sample.submitted_at,
                               .cause_tid = sample.submitter};
    if (is_traced)
        rq_trace_begin(strand, &traced, began);
    post.fn(post.arg);
    uint64_t ended = began ? rq_now() : 0;
    if (is_traced)
        rq_trace_end(strand, ended);
    if (sample.timings) {
        rq_timings_add(sample.timings, waited, ended - began, sample.weight);
        note_pace(queue, ended - began);
    }
}

void rq_sample_unit_added(rq_queue *queue, uint64_t index)
{
    struct timings *timings = wants_sample(queue) && weigh(queue) ? rq_timings_peek(queue) : NULL;
    if (timings)
        rq_marks_add(&timings->marks, (struct rq_line){rq_line_of(queue).left, index + 1},
                     rq_now());
}

void rq_sample_unit_began(rq_queue *queue, uint64_t index, struct rq_stopwatch *stopwatch)
{
    stopwatch->weight = wants_sample(queue) && rq_timings_peek(queue) ? weigh(queue) : 0;
    if (!stopwatch->weight)
        return;
    struct rq_marks *marks = &rq_timings_peek(queue)->marks;
    struct rq_line line = {index, rq_line_of(queue).joined};
    stopwatch->began = rq_now();
    stopwatch->waited_ns = rq_marks_age(marks, line, stopwatch->began);
    rq_marks_add(marks, line, stopwatch->began);
}

void rq_sample_unit_ended(rq_queue *queue, const struct rq_stopwatch *stopwatch)
{
    uint64_t run_ns = rq_now() - stopwatch->began;
    rq_timings_add(rq_timings_peek(queue), stopwatch->waited_ns, run_ns, stopwatch->weight);
    note_pace(queue, run_ns);
}
