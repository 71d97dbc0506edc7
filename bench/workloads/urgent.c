/* How long urgent requests are held up beside background work. A request's clock starts when its
 * poster should have woken, so a runtime that starves the poster is charged for it. The eight
 * background tasks saturate at most eight CPUs: on a larger machine, run under taskset. */
#include "workloads/workloads.h"

#include <stdatomic.h>

#define BACKGROUND_TASKS 8
#define BACKGROUND_WORK (5 * MS)
#define REQUEST_WORK (200 * US)
#define SETTLING_TIME (100 * MS)

static struct {
    APART struct queue *queue;
    atomic_bool stop;
    atomic_size_t rounds;
    struct event stopped;
} background;

static void churn(void *arg)
{
    if (background.stop) {
        event_signal(&background.stopped);
        return;
    }
    compute_for(BACKGROUND_WORK);
    background.rounds++;
    queue_post(background.queue, churn, arg);
}

static struct sequence requests;
static uint64_t *times; /* when each request is due; once served, how long it was held up */

static void serve(void *arg)
{
    uint64_t *time = &times[as_number(arg)];
    compute_for(REQUEST_WORK);
    *time = now() - *time - REQUEST_WORK;
    if (sequence_step(&requests, as_number(arg)))
        event_signal(&finished);
}

void run_urgent(size_t count)
{
    struct queue *queue = started_queue(SERIAL, URGENCY_HIGHEST);
    times = allocate(count, sizeof *times);
    requests.length = count;
    background.queue = started_queue(BACKGROUND_TASKS, URGENCY_LOWEST);
    event_init(&background.stopped);
    uint64_t start = now();
    for (int i = 0; i < BACKGROUND_TASKS; i++)
        queue_post(background.queue, churn, NULL);

    uint64_t due = start + SETTLING_TIME;
    for (size_t i = 0; i < count; i++) {
        due += MS + random_below(MS);
        times[i] = due;
        sleep_until(due);
        queue_post(queue, serve, as_arg(i));
    }
    event_wait(&finished);

    require(background.rounds * BACKGROUND_WORK >= (now() - start) / 2,
            "background work got less than half a CPU; is the machine busy?");
    background.stop = true;
    for (int i = 0; i < BACKGROUND_TASKS; i++)
        event_wait(&background.stopped);
    struct percentiles delays = percentiles_of(times, count);
    report_percentile(delays.p99, delays);
}
