/* watchdog.c - who is told about a task that runs too long, what, and when. */
#include "support/native.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define LIMIT RQ_MS(20)

/* The context of hear(). */
struct listener {
    struct gate heard;
    struct report {
        rq_overrun overrun; /* without its strings */
        char message[512], queue_name[32], task_name[32], thread_name[16];
        uint64_t at;
        int heard_on;
    } reports[512];
};

static struct listener process, queues, tasks;

static void hear(const rq_overrun *overrun, void *context)
{
    struct listener *listener = context;
    assert_true(gate_count(&listener->heard) < COUNT(listener->reports));
    struct report *report = &listener->reports[gate_count(&listener->heard)];
    *report = (struct report){.overrun = *overrun, .at = now_ns(), .heard_on = gettid()};
    (void)snprintf(report->message, sizeof report->message, "%s", overrun->message);
    (void)snprintf(report->queue_name, sizeof report->queue_name, "%s", overrun->queue_name);
    (void)snprintf(report->task_name, sizeof report->task_name, "%s", overrun->task_name);
    (void)snprintf(report->thread_name, sizeof report->thread_name, "%s", overrun->thread_name);
    gate_open(&listener->heard);
}

static const struct report *first_report(struct listener *listener)
{
    gate_wait(&listener->heard);
    return listener->reports;
}

static void watch_process(uint64_t limit)
{
    rq_watchdog_set_on_overrun(hear, &process);
    rq_watchdog_set_limit(limit);
}

static int stuck_thread;

static void get_stuck(void *hold)
{
    stuck_thread = gettid();
    hold_blocked(hold);
}

static void a_report_names_queue_task_thread_and_elapsed_time(void)
{
    struct hold hold = {0};
    watch_process(LIMIT);
    rq_queue *queue = QUEUE(.name = "orders");
    capture_begin();
    uint64_t submitted = now_ns();
    rq_task *task = SUBMIT(queue, get_stuck, &hold, .name = "refund", .qos = RQ_QOS_USER_INITIATED);
    gate_wait(&hold.started);
    const struct report *report = first_report(&process);
    WAIT_UNTIL(captured(report->message));
    assert_contains(capture_end(), "ringq: watchdog: ");

    assert_string_equal(report->queue_name, "orders");
    assert_string_equal(report->task_name, "refund");
    assert_string_equal(report->thread_name, thread_name(stuck_thread).text);
    assert_int_equal(report->overrun.queue_id, rq_queue_id(queue));
    assert_int_equal(report->overrun.task_id, rq_task_id(task));
    assert_int_equal(report->overrun.thread_id, stuck_thread);
    assert_int_equal(report->overrun.qos, RQ_QOS_USER_INITIATED);
    assert_int_equal(report->overrun.limit_ns, LIMIT);
    assert_in_range(report->overrun.elapsed_ns, LIMIT, report->at - submitted);
    assert_int_not_equal(report->heard_on, stuck_thread);

    char elapsed[32];
    (void)snprintf(elapsed, sizeof elapsed, "%.1f ms", (double)report->overrun.elapsed_ns / 1e6);
    assert_contains(report->message, elapsed);
    assert_contains(report->message, "orders");
    assert_contains(report->message, "refund");
    assert_contains(report->message, report->thread_name);

    release_and_destroy(&hold, queue);
    assert_int_equal(outcome(task), RQ_TASK_DONE);
}

static void compute_with_known_id(void *id)
{
    *(uint64_t *)id = rq_current_task_id();
    gate_spin(&queues.heard);
}

static void a_plain_post_that_computes_is_reported_too(void)
{
    uint64_t id = 0;
    rq_queue *queue = QUEUE(.watchdog_ns = LIMIT, .on_overrun = hear, .context = &queues);
    post(queue, compute_with_known_id, &id);
    destroy(queue);
    assert_string_equal(first_report(&queues)->queue_name, "");
    assert_string_equal(first_report(&queues)->task_name, "");
    assert_int_equal(first_report(&queues)->overrun.task_id, id);
}

static void the_log_escapes_names_and_the_callback_gets_them_as_they_are(void)
{
    struct hold hold = {0};
    watch_process(LIMIT);
    rq_queue *queue = QUEUE(.name = "caf\xc3\xa9\nringq: forged");
    capture_begin();
    POST(queue, hold_blocked, &hold, .name = "%s\"\x1b[2J\xff");
    const struct report *report = first_report(&process);
    release_and_destroy(&hold, queue);
    const char *log = capture_end();
    assert_contains(log, "caf\xc3\xa9\\x0aringq: forged");
    assert_contains(log, "%s\\\"\\x1b[2J\\xff");
    assert_null(strstr(log, "\nringq: forged"));
    assert_string_equal(report->queue_name, "caf\xc3\xa9\nringq: forged");
    assert_string_equal(report->task_name, "%s\"\x1b[2J\xff");
}

static void promise_4_time_spent_waiting_to_start_does_not_count(void)
{
    struct hold before = {0}, hold = {0};
    rq_queue *queue = new_queue(NULL);
    occupy(queue, &before);
    POST(queue, hold_blocked, &hold, .delay_ns = LIMIT, .watchdog_ns = LIMIT, .on_overrun = hear,
         .context = &tasks);
    sleep_ms(60);
    uint64_t not_started = now_ns();
    gate_open(&before.release);
    const struct report *report = first_report(&tasks);
    assert_in_range(report->overrun.elapsed_ns, LIMIT, report->at - not_started);
    release_and_destroy(&hold, queue);
}

static struct span {
    uint64_t id, from, to;
    unsigned microseconds;
} spans[300];

static void run_for_a_while(void *arg)
{
    struct span *span = arg;
    span->from = now_ns();
    span->id = rq_current_task_id();
    usleep(span->microseconds);
    if (span == &spans[COUNT(spans) / 2])
        gate_wait(&queues.heard); /* so that there is a report to check */
    span->to = now_ns();
}

static void promise_4_no_task_is_charged_with_its_neighbours_time(void)
{
    const uint64_t limit = RQ_MS(3);
    struct rng rng = rng_seeded();
    rq_queue *queue = QUEUE(.watchdog_ns = limit, .on_overrun = hear, .context = &queues);
    struct span *last = &spans[COUNT(spans) - 1];
    spans[0].to = now_ns();
    for (struct span *span = spans + 1; span < last; span++) {
        span->microseconds = rng_below(&rng, rng_one_in(&rng, 10) ? 6000 : 300);
        post(queue, run_for_a_while, span);
    }
    destroy(queue);
    last->from = now_ns();

    /* A task lasts at most from the end of the one before it to the start of the next. */
    for (unsigned i = 0; i < gate_count(&queues.heard); i++) {
        const rq_overrun *overrun = &queues.reports[i].overrun;
        const struct span *span = spans + 1;
        while (span < last && span->id != overrun->task_id)
            span++;
        assert_true(span < last);
        assert_in_range(overrun->elapsed_ns, limit, span[1].from - span[-1].to);
    }
}

static void an_own_limit_is_reported_once_and_only_to_the_nearest_callback(void)
{
    struct hold hold = {0};
    watch_process(AN_HOUR);
    rq_queue *queue =
        QUEUE(.concurrency = 4, .watchdog_ns = LIMIT, .on_overrun = hear, .context = &queues);
    capture_begin();
    post(queue, hold_blocked, &hold);
    assert_int_equal(first_report(&queues)->overrun.limit_ns, LIMIT);
    POST(queue, hold_blocked, &hold, .on_overrun = hear, .context = &tasks);
    assert_int_equal(first_report(&tasks)->overrun.limit_ns, LIMIT);
    POST(queue, hold_blocked, &hold, .watchdog_ns = 2 * LIMIT);
    POST(queue, hold_blocked, &hold, .watchdog_ns = AN_HOUR);
    gate_wait_count(&queues.heard, 2);
    assert_int_equal(queues.reports[1].overrun.limit_ns, 2 * LIMIT);
    sleep_ms(GRACE_MS);
    release_and_destroy(&hold, queue);

    assert_string_equal(capture_end(), "");
    assert_int_equal(gate_count(&queues.heard), 2);
    assert_int_equal(gate_count(&tasks.heard), 1);
    assert_int_equal(gate_count(&process.heard), 0);
}

static void an_own_limit_without_a_callback_goes_to_the_log_and_the_process(void)
{
    struct hold hold = {0};
    watch_process(AN_HOUR);
    rq_queue *queue = QUEUE(.name = "orders", .watchdog_ns = LIMIT);
    capture_begin();
    occupy(queue, &hold);
    assert_int_equal(first_report(&process)->overrun.limit_ns, LIMIT);
    release_and_destroy(&hold, queue);
    assert_contains(capture_end(), "orders");
}

static void the_process_is_told_again_each_second_and_a_callback_without_a_limit_once(void)
{
    struct hold hold = {0};
    watch_process(LIMIT);
    rq_queue *queue = QUEUE(.on_overrun = hear, .context = &queues);
    uint64_t submitted = now_ns();
    occupy(queue, &hold);
    gate_wait_count(&process.heard, 2);
    assert_in_range(process.reports[1].at, submitted + LIMIT + RQ_SEC(1), RQ_FOREVER);
    assert_true(process.reports[1].overrun.elapsed_ns > process.reports[0].overrun.elapsed_ns);
    release_and_destroy(&hold, queue);
    assert_int_equal(gate_count(&queues.heard), 1);
}

static void a_short_own_limit_does_not_hide_a_task_from_the_process(void)
{
    struct hold hold = {0};
    watch_process(2 * LIMIT);
    rq_queue *queue = QUEUE(.watchdog_ns = LIMIT, .on_overrun = hear, .context = &queues);
    occupy(queue, &hold);
    assert_in_range(first_report(&process)->overrun.elapsed_ns, 2 * LIMIT, RQ_FOREVER);
    release_and_destroy(&hold, queue);
    assert_int_equal(gate_count(&queues.heard), 1);
}

static void a_longer_own_limit_postpones_the_processs_and_forever_exempts(void)
{
    struct hold hold = {0};
    watch_process(RQ_MS(1));
    rq_queue *queue = QUEUE(.concurrency = 2);
    POST(queue, hold_blocked, &hold, .name = "exempt", .watchdog_ns = RQ_FOREVER);
    gate_wait(&hold.started);
    POST(queue, hold_blocked, &hold, .name = "postponed", .watchdog_ns = 2 * LIMIT);
    assert_string_equal(first_report(&process)->task_name, "postponed");
    assert_in_range(first_report(&process)->overrun.elapsed_ns, 2 * LIMIT, RQ_FOREVER);
    release_and_destroy(&hold, queue);
}

static void a_new_limit_applies_to_a_task_that_is_running(void)
{
    struct hold hold = {0};
    watch_process(RQ_FOREVER);
    rq_queue *queue = new_queue(NULL);
    occupy(queue, &hold);
    sleep_ms(GRACE_MS);
    assert_int_equal(gate_count(&process.heard), 0);
    rq_watchdog_set_limit(LIMIT);
    assert_int_equal(first_report(&process)->overrun.limit_ns, LIMIT);
    release_and_destroy(&hold, queue);
}

static void a_task_that_is_parked_in_a_wait_is_watched_too(void)
{
    rq_queue *queue = QUEUE(.watchdog_ns = LIMIT, .on_overrun = hear, .context = &queues);
    rq_queue *other = new_queue(NULL);
    POST(queue, await_cancellation, SUBMIT(other, do_nothing, NULL, .delay_ns = AN_HOUR),
         .name = "parked");
    assert_string_equal(first_report(&queues)->task_name, "parked");
    destroy(other);
    destroy(queue);
}

static void promise_5_every_worker_is_reported_when_all_are_stuck_at_the_cap(void)
{
    enum {
        CAP = 3
    };
    CONFIGURE(.cpus = 1, .max_threads = CAP);
    struct hold hold = {0};
    rq_queue *queue = QUEUE(.concurrency = 2 * CAP);
    for (int i = 0; i < 2 * CAP; i++)
        post(queue, i == CAP - 1 ? hold_computing : hold_blocked, &hold);
    gate_wait_count(&hold.started, CAP);
    watch_process(LIMIT);
    gate_wait_count(&process.heard, CAP);
    assert_int_equal(gate_count(&hold.started), CAP);
    for (int i = 0; i < CAP; i++)
        assert_int_not_equal(process.reports[i].overrun.thread_id,
                             process.reports[(i + 1) % CAP].overrun.thread_id);
    release_and_destroy(&hold, queue);
}

static void get_stuck_reporting(const rq_overrun *overrun, void *hold)
{
    hold_blocked(hold);
    assert_string_equal(overrun->queue_name, "slow"); /* the task may be long gone */
    assert_string_equal(overrun->task_name, "task");
}

/* Return: a queue whose one task has ended, and whose report is stuck in @p callback. */
static rq_queue *queue_with_a_stuck_report(struct hold *callback, rq_overrun_fn on_overrun)
{
    struct hold hold = {0};
    rq_queue *queue =
        QUEUE(.name = "slow", .watchdog_ns = LIMIT, .on_overrun = on_overrun, .context = callback);
    rq_task *task = SUBMIT(queue, hold_blocked, &hold, .name = "task");
    gate_wait(&callback->started);
    gate_open(&hold.release);
    assert_int_equal(outcome(task), RQ_TASK_DONE);
    return queue;
}

static void a_slow_callback_does_not_stop_the_supervisor_or_lose_a_report(void)
{
    CONFIGURE(.cpus = 1);
    struct hold callback = {0}, hold = {0};
    rq_queue *slow = queue_with_a_stuck_report(&callback, get_stuck_reporting);
    rq_queue *queue =
        QUEUE(.concurrency = 8, .watchdog_ns = RQ_MS(1), .on_overrun = hear, .context = &queues);
    for (int i = 0; i < 8; i++)
        occupy(queue, &hold); /* each needs a worker that only the supervisor can start */
    sleep_ms(GRACE_MS);
    assert_int_equal(gate_count(&queues.heard), 0); /* callbacks run one at a time */

    release_and_destroy(&callback, slow);
    gate_wait_count(&queues.heard, 8);
    release_and_destroy(&hold, queue);
}

static struct gate call_returned;

static void expect_call_to_outlast(struct hold *callback, rq_fn call, void *arg)
{
    struct user_thread caller;
    start_thread(&caller, call, arg);
    sleep_ms(GRACE_MS);
    assert_false(gate_is_open(&call_returned));
    gate_open(&callback->release);
    join_thread(&caller);
}

static void destroy_queue(void *queue)
{
    destroy(queue);
    gate_open(&call_returned);
}

static void destroy_waits_for_the_queues_callback(void)
{
    struct hold callback = {0};
    expect_call_to_outlast(&callback, destroy_queue,
                           queue_with_a_stuck_report(&callback, get_stuck_reporting));
}

static void remove_callback(void *unused)
{
    (void)unused;
    rq_watchdog_set_on_overrun(NULL, NULL);
    gate_open(&call_returned);
}

static void removing_the_processs_callback_waits_for_its_call(void)
{
    struct hold callback = {0};
    rq_watchdog_set_on_overrun(get_stuck_reporting, &callback);
    rq_queue *queue = queue_with_a_stuck_report(&callback, NULL);
    expect_call_to_outlast(&callback, remove_callback, NULL);
    destroy(queue);
}

static void take_drastic_steps(const rq_overrun *overrun, void *queue)
{
    (void)overrun;
    assert_returns(rq_stop(patiently()), -EDEADLK);
    destroy(queue);
    remove_callback(NULL);
}

static void promise_8_a_callback_never_waits_for_itself_or_the_stuck_task(void)
{
    struct hold hold = {0};
    struct gate gone = {0};
    rq_queue *queue = QUEUE(.on_destroyed = open_gate, .context = &gone);
    occupy(queue, &hold);
    rq_watchdog_set_on_overrun(take_drastic_steps, queue);
    rq_watchdog_set_limit(LIMIT);
    gate_wait(&call_returned);
    assert_false(gate_is_open(&gone));
    gate_open(&hold.release);
    gate_wait(&gone);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ringq_test(a_report_names_queue_task_thread_and_elapsed_time),
        ringq_test(a_plain_post_that_computes_is_reported_too),
        ringq_test(the_log_escapes_names_and_the_callback_gets_them_as_they_are),
        ringq_test(promise_4_time_spent_waiting_to_start_does_not_count),
        ringq_test(promise_4_no_task_is_charged_with_its_neighbours_time),
        ringq_test(an_own_limit_is_reported_once_and_only_to_the_nearest_callback),
        ringq_test(an_own_limit_without_a_callback_goes_to_the_log_and_the_process),
        ringq_test(the_process_is_told_again_each_second_and_a_callback_without_a_limit_once),
        ringq_test(a_short_own_limit_does_not_hide_a_task_from_the_process),
        ringq_test(a_longer_own_limit_postpones_the_processs_and_forever_exempts),
        ringq_test(a_new_limit_applies_to_a_task_that_is_running),
        ringq_test(a_task_that_is_parked_in_a_wait_is_watched_too),
        ringq_test(promise_5_every_worker_is_reported_when_all_are_stuck_at_the_cap),
        ringq_test(a_slow_callback_does_not_stop_the_supervisor_or_lose_a_report),
        ringq_test(destroy_waits_for_the_queues_callback),
        ringq_test(removing_the_processs_callback_waits_for_its_call),
        ringq_test(promise_8_a_callback_never_waits_for_itself_or_the_stuck_task),
    };
    return RUN_TESTS(tests);
}
