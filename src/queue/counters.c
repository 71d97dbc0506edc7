/* counters.c - keeps and reads the counts of each queue. */
#include "queue/counters.h"

#include "queue/totals.h"

/* For queues that could not allocate their own. */
static struct {
    RQ_OWN_LINE struct counters fallback;
} classes[RQ_QOS_END];

/* Return: what *@slot points to, which is first made of @size zeroes; NULL when out of memory. The
 * exchange publishes the zeroes; it pairs with each load of that pointer. */
static void *made_on_first_use(_Atomic(void *) *slot, size_t size)
{
    void *known = atomic_load(slot), *made;
    if (known || !(made = rq_alloc(size)))
        return known;
    if (atomic_compare_exchange_strong(slot, &known, memset(made, 0, size)))
        return made;
    rq_free(made);
    return known;
}

struct counters *rq_counters_of(rq_queue *queue)
{
    struct counters *counters = made_on_first_use(&queue->counters, sizeof *counters);
    return counters ? counters : &classes[queue->usual_qos].fallback;
}

struct timings *rq_timings_of(rq_queue *queue)
{
    struct counters *counters = made_on_first_use(&queue->counters, sizeof *counters);
    return counters ? made_on_first_use(&counters->timings, sizeof(struct timings)) : NULL;
}

struct timings *rq_timings_peek(const rq_queue *queue)
{
    struct counters *counters = atomic_load(&queue->counters);
    return counters ? atomic_load(&counters->timings) : NULL;
}

void rq_counters_free(rq_queue *queue)
{
    struct counters *counters = atomic_load(&queue->counters);
    if (!counters)
        return;
    if (counters->owner.ops)
        counters->owner.ops->release(counters->owner.self);
    rq_free(atomic_load(&counters->timings));
    rq_free(counters);
}

uint64_t rq_histogram_bound(int bucket)
{
    return (unsigned)bucket < RQ_HISTOGRAM_BUCKETS - 1 ? RQ_US(1) << 2 * bucket : RQ_FOREVER;
}

static void note_time(struct timing *timing, uint64_t ns, uint64_t weight)
{
    int bucket = 0;
    while (ns > rq_histogram_bound(bucket))
        bucket++;
    atomic_fetch_add(&timing->buckets[bucket], weight);
    atomic_fetch_add(&timing->sum_ns, ns * weight);
}

void rq_timings_add(struct timings *timings, uint64_t wait_ns, uint64_t run_ns, uint64_t weight)
{
    note_time(&timings->wait, wait_ns, weight);
    note_time(&timings->run, run_ns, weight);
}

static void read_timing(struct timing *timing, rq_histogram *sum)
{
    sum->sum_ns += rq_load_relaxed(&timing->sum_ns);
    for (int i = 0; i < RQ_HISTOGRAM_BUCKETS; i++)
        sum->buckets[i] += rq_load_relaxed(&timing->buckets[i]);
}

static void add_up(struct counters *counters, rq_task_stats *sum)
{
    sum->dropped += rq_load_relaxed(&counters->dropped);
    sum->refused += rq_load_relaxed(&counters->refused);
    sum->overruns += rq_load_relaxed(&counters->overruns);
    sum->late_starts += rq_load_relaxed(&counters->late_starts);
    struct timings *timings = atomic_load(&counters->timings);
    if (timings) {
        read_timing(&timings->wait, &sum->wait);
        read_timing(&timings->run, &sum->run);
    }
}

static void count_owners_work(const rq_queue *queue, rq_queue_stats *stats)
{
    const struct counters *counters = atomic_load(&queue->counters);
    counters->owner.ops->count(counters->owner.self, stats);
    stats->tasks.finished = stats->completed + stats->failed;
    stats->tasks.dropped = stats->expired + stats->cancelled;
}

struct rq_line rq_line_of(rq_queue *queue)
{
    if (kind_of(queue) == RQ_KIND_BATCH) {
        rq_queue_stats stats = {0};
        count_owners_work(queue, &stats);
        return (struct rq_line){stats.tasks.submitted - stats.tasks.depth, stats.tasks.submitted};
    }
    uint64_t popped = rq_read_once(&queue->fifo.popped);
    return (struct rq_line){popped, rq_load_relaxed(&queue->tail.fifo.pushed)};
}

void rq_counters_read(rq_queue *queue, rq_queue_stats *stats)
{
    *stats = (rq_queue_stats){
        .name = queue->name,
        .id = queue->id,
        .qos = queue->usual_qos,
        .concurrency = queue->serial ? 0 : (int)rq_max(rq_read_once(&queue->concurrency), 1),
        .paused = rq_read_once(&queue->paused),
        .closed = rq_read_once(&queue->closed),
        .queue_count = 1,
        .kind = kind_of(queue)};
    struct counters *counters = atomic_load(&queue->counters);
    if (counters)
        add_up(counters, &stats->tasks);
    if (stats->kind != RQ_KIND_QUEUE) {
        count_owners_work(queue, stats);
        return;
    }
    stats->tasks.finished = rq_read_once(&queue->finished);
    stats->tasks.running = rq_read_once(&queue->started);
    stats->tasks.depth = waiting_count(queue);
    stats->tasks.submitted = submitted_count(queue);
}

uint64_t rq_timings_oldest_wait(const struct timings *timings, struct rq_line line, uint64_t now)
{
    uint64_t age = rq_marks_age(&timings->marks, line, now),
             due = rq_load_relaxed(&timings->earliest);
    return rq_max(age, due ? rq_time_until(now, due) : 0);
}

uint64_t rq_counters_oldest_wait(rq_queue *queue)
{
    uint64_t before = rq_now();
    struct rq_line line = rq_line_of(queue);
    struct timings *timings =
        line.joined > line.left ? rq_timings_of(queue) : rq_timings_peek(queue);
    if (!timings)
        return 0;
    uint64_t age = rq_timings_oldest_wait(timings, line, before);
    rq_marks_add(&timings->marks, line, rq_now());
    return age;
}

void rq_counters_retire(rq_queue *queue)
{
    rq_queue_stats last;
    rq_counters_read(queue, &last);
    rq_total_retire(&last);
}

void rq_counters_read_fallback(rq_qos qos, rq_task_stats *sum)
{
    add_up(&classes[qos].fallback, sum);
}

void rq_counters_forget(void)
{
    memset(classes, 0, sizeof classes);
}
