/* Delayed tasks: how late they start, and what it costs to arm and cancel one. */
#include "workloads/workloads.h"

#include <stdlib.h>

/* Ample for the slowest implementation to submit or cancel @p count delays before any is due. The
 * queue is held meanwhile, so that none runs even if the caller is held up for longer. */
static uint64_t time_to_prepare(size_t count)
{
    return 200 * MS + count * 5 * US;
}

#define HAS_RUN UINT64_MAX

static struct {
    APART uint64_t *due_times; /* each becomes HAS_RUN */
    uint64_t *lateness;
    size_t count;
    APART size_t done;
} delays;

static void note_lateness(void *arg)
{
    uint64_t time = now();
    uint64_t *due = &delays.due_times[as_number(arg)];
    require(*due != HAS_RUN, "a delayed task ran twice");
    require(time >= *due, "a delayed task ran %.3f us early", (double)(*due - time) / US);
    delays.lateness[delays.done] = time - *due;
    *due = HAS_RUN;
    if (++delays.done == delays.count)
        event_signal(&finished);
}

/* One delay ends at a random moment of each @p interval. They are submitted in scattered order. */
static struct percentiles measure_lateness(size_t count, uint64_t interval)
{
    struct queue *queue = started_queue(SERIAL, URGENCY_DEFAULT);
    size_t *order = shuffled_indexes(count);
    delays.due_times = allocate(count, sizeof *delays.due_times);
    delays.lateness = allocate(count, sizeof *delays.lateness);
    delays.count = count;

    hold_queue(queue);
    uint64_t first_due = now() + time_to_prepare(count);
    for (size_t i = 0; i < count; i++) {
        uint64_t *due = &delays.due_times[order[i]];
        *due = first_due + order[i] * interval + random_below(interval);
        uint64_t time = now();
        uint64_t delay_us = *due > time ? (*due - time) / US : 0;
        *due = time + delay_us * US;
        queue_post_after(queue, delay_us, note_lateness, as_arg(order[i]));
    }
    require(!delays.done, "a delayed task overtook the one that held its serial queue");
    release_queue();
    event_wait(&finished);
    free(order);
    return percentiles_of(delays.lateness, count);
}

static void run_late_sparse(size_t count)
{
    struct percentiles lateness = measure_lateness(count, 2 * MS);
    report_percentile(lateness.p50, lateness);
}

static void run_late_dense(size_t count)
{
    struct percentiles lateness = measure_lateness(count, 10 * US);
    report_percentile(lateness.p99, lateness);
}

/* Only the caller's time counts, not what an implementation leaves to its other threads. */
static void run_cancel(size_t count)
{
    const uint64_t shortest_us = time_to_prepare(count) / US, spread_us = 100000;
    struct queue *queue = started_queue(SERIAL, URGENCY_DEFAULT);
    size_t *order = shuffled_indexes(count);
    struct timeout **timeouts = allocate(count, sizeof(struct timeout *));
    uint64_t *delays_us = allocate(count, sizeof *delays_us);
    for (size_t i = 0; i < count; i++)
        delays_us[i] = shortest_us + random_below(spread_us);

    hold_queue(queue);
    uint64_t start = now();
    for (size_t i = 0; i < count; i++)
        timeouts[i] = timeout_arm(queue, delays_us[i], must_not_run, as_arg(i));
    for (size_t i = 0; i < count; i++)
        timeout_cancel(timeouts[order[i]]);
    uint64_t elapsed = now() - start;
    release_queue();

    /* Outlast them all, so that one that survived would fire. */
    queue_post_after(queue, shortest_us + spread_us, signal_finished, NULL);
    event_wait(&finished);
    report_mean((double)elapsed, count);
    free(delays_us);
    free(timeouts);
    free(order);
}

WORKLOADS = {
    {"late_sparse", "us(p50)", run_late_sparse, 500},
    {"late_dense", "us(p99)", run_late_dense, 100000},
    {"cancel", "ns/pair", run_cancel, 20000},
};
