/* counters.c - keeps and reads the counts of each queue, and what is left of them in its class. */
#include "queue/counters.h"

struct timing {
    _Atomic uint64_t sum_ns, buckets[RQ_HISTOGRAM_BUCKETS];
};

struct timings {
    struct timing wait, run;
};

/* rq_task_stats as an array. Two of its numbers are levels, and the rest only rise. */
enum {
    NUMBERS = sizeof(rq_task_stats) / sizeof(uint64_t),
    DEPTH = offsetof(rq_task_stats, depth) / sizeof(uint64_t),
    RUNNING = offsetof(rq_task_stats, running) / sizeof(uint64_t)
};

union numbers {
    rq_task_stats stats;
    uint64_t all[NUMBERS];
};

static struct {
    RQ_OWN_LINE struct counters fallback; /* for queues that could not allocate their own */
    _Atomic uint64_t retired[NUMBERS], highest[NUMBERS];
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

void rq_counters_free(rq_queue *queue)
{
    struct counters *counters = atomic_load(&queue->counters);
    if (counters)
        rq_free(atomic_load(&counters->timings));
    rq_free(counters);
}

uint64_t rq_histogram_bound(int bucket)
{
    return (unsigned)bucket < RQ_HISTOGRAM_BUCKETS - 1 ? RQ_US(1) << 2 * bucket : RQ_FOREVER;
}

static void note_time(struct timing *timing, uint64_t ns)
{
    int bucket = 0;
    while (ns > rq_histogram_bound(bucket))
        bucket++;
    atomic_fetch_add(&timing->buckets[bucket], 1);
    atomic_fetch_add(&timing->sum_ns, ns);
}

void rq_counters_add_sample(rq_queue *queue, uint64_t wait_ns, uint64_t run_ns)
{
    struct counters *counters = made_on_first_use(&queue->counters, sizeof *counters);
    struct timings *timings =
        counters ? made_on_first_use(&counters->timings, sizeof *timings) : NULL;
    if (timings) {
        note_time(&timings->wait, wait_ns);
        note_time(&timings->run, run_ns);
    }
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

void rq_counters_read(rq_queue *queue, rq_task_stats *sum)
{
    struct counters *counters = atomic_load(&queue->counters);
    if (counters)
        add_up(counters, sum);
    sum->finished += rq_read_once(&queue->finished);
    sum->running += rq_read_once(&queue->started);
    sum->depth += waiting_count(queue);
    sum->submitted += submitted_count(queue);
}

void rq_counters_retire(rq_queue *queue)
{
    union numbers last = {0};
    rq_counters_read(queue, &last.stats);
    for (size_t i = 0; i < NUMBERS; i++)
        if (last.all[i]) /* pairs with rq_counters_read_class(): the queue is seen to have left */
            atomic_fetch_add(&classes[queue->usual_qos].retired[i], last.all[i]);
}

void rq_counters_read_class(rq_qos qos, rq_task_stats *sum)
{
    union numbers numbers = {*sum};
    for (size_t i = 0; i < NUMBERS; i++)
        numbers.all[i] += atomic_load(&classes[qos].retired[i]);
    *sum = numbers.stats;
    add_up(&classes[qos].fallback, sum);
}

void rq_counters_keep_rising(rq_qos qos, rq_task_stats *sum)
{
    union numbers numbers = {*sum};
    for (size_t i = 0; i < NUMBERS; i++) {
        if (i == DEPTH || i == RUNNING)
            continue;
        uint64_t shown = rq_atomic_raise(&classes[qos].highest[i], numbers.all[i]);
        numbers.all[i] = rq_max(numbers.all[i], shown);
    }
    *sum = numbers.stats;
}

void rq_counters_forget(void)
{
    memset(classes, 0, sizeof classes);
}
