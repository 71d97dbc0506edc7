/* What a serial queue's task costs with a name, a handle, delays around it or a bound. */
#include "workloads/workloads.h"

enum {
    HANDLES_AT_ONCE = 1000,
    DELAYED_ONE_IN = 16,
    LONGEST_DELAY_US = 1000,
};

#ifdef HAS_NAMES
static void run_named(size_t count)
{
    static const char *const names[] = {"parse", "authorize request", "store",
                                        "write the reply to the client"};
    struct queue *queue = started_queue(SERIAL, URGENCY_DEFAULT);
    in_order.length = count;
    uint64_t start = now();
    for (size_t i = 0; i < count; i++)
        queue_post_named(queue, names[i % LENGTH(names)], ordered_task, as_arg(i));
    report_when_finished(start, count);
}
#endif

static void run_handles(size_t count)
{
    static struct handle *handles[HANDLES_AT_ONCE];
    struct queue *queue = started_queue(SERIAL, URGENCY_DEFAULT);
    in_order.length = count;
    uint64_t start = now();
    for (size_t first = 0; first < count; first += HANDLES_AT_ONCE) {
        size_t size = count - first < HANDLES_AT_ONCE ? count - first : HANDLES_AT_ONCE;
        for (size_t i = 0; i < size; i++)
            handles[i] = handle_submit(queue, ordered_task, as_arg(first + i));
        for (size_t i = 0; i < size; i++)
            handle_wait(handles[i]);
        require(in_order.next == first + size, "a wait ended before its task ran");
    }
    report_when_finished(start, count);
}

static APART size_t delays_left;

static void delayed_task(void *arg)
{
    if (--delays_left == 0)
        signal_finished(arg);
}

static void run_mixed_delays(size_t count)
{
    struct queue *queue = started_queue(SERIAL, URGENCY_DEFAULT);
    size_t delays = delays_left = (count + DELAYED_ONE_IN - 1) / DELAYED_ONE_IN;
    in_order.length = count;
    uint64_t start = now();
    for (size_t i = 0; i < count; i++) {
        if (i % DELAYED_ONE_IN == 0)
            queue_post_after(queue, 1 + random_below(LONGEST_DELAY_US), delayed_task, NULL);
        queue_post(queue, ordered_task, as_arg(i));
    }
    event_wait(&finished);
    report_when_finished(start, count + delays);
}

static void run_behind_delay(size_t count)
{
    struct queue *queue = started_queue(SERIAL, URGENCY_DEFAULT);
    struct timeout *distant = timeout_arm(queue, DISTANT_US, must_not_run, NULL);
    in_order.length = count;
    uint64_t start = now();
    for (size_t i = 0; i < count; i++)
        queue_post(queue, ordered_task, as_arg(i));
    report_when_finished(start, count);
    timeout_cancel(distant);
}

#ifdef HAS_CAPACITY
static void run_bounded(size_t count)
{
    started_queue(SERIAL, URGENCY_DEFAULT);
    struct queue *queue = bounded_create(number_in_name());
    in_order.length = count;
    uint64_t start = now();
    for (size_t i = 0; i < count; i++)
        bounded_post(queue, ordered_task, as_arg(i));
    report_when_finished(start, count);
}
#endif

WORKLOADS = {
#ifdef HAS_NAMES
    {"named", "ns/task", run_named, 400000},
#endif
    {"handles", "ns/task", run_handles, 200000},
    {"mixed_delays", "ns/task", run_mixed_delays, 400000},
    {"behind_delay", "ns/task", run_behind_delay, 400000},
#ifdef HAS_CAPACITY
    {"bounded_16", "ns/task", run_bounded, 100000},
    {"bounded_1024", "ns/task", run_bounded, 400000},
#endif
};
