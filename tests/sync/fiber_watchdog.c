/* fiber_watchdog.c - a task's limit runs on while it is suspended. */
#include "support/fibers.h"

#define LIMIT_NS RQ_MS(20)

static struct gate reports;
static uint64_t submitted_at;

static void check_report(const rq_overrun *overrun, void *name)
{
    assert_string_equal(overrun->task_name, name);
    assert_true(overrun->elapsed_ns >= overrun->limit_ns);
    assert_true(now_ns() - submitted_at >= overrun->elapsed_ns);
    gate_open(&reports);
}

static void post_watched(rq_queue *queue, rq_fn fn, void *arg, uint64_t limit_ns)
{
    submitted_at = now_ns();
    POST(queue, fn, arg, .name = "slow", .watchdog_ns = limit_ns, .on_overrun = check_report,
         .context = "slow");
}

static void expect_one_report(void)
{
    gate_wait(&reports);
    sleep_ms(2 * GRACE_MS);
    assert_int_equal(gate_count(&reports), 1);
}

static void a_task_that_stays_suspended_is_reported_once(void)
{
    struct suspension suspension;
    rq_queue *queue = QUEUE(.fibers = true);
    suspension_begin(&suspension);
    post_watched(queue, stay_suspended, &suspension, RQ_MS(150)); /* the runtime is idle by then */
    expect_one_report();
    suspension_end(&suspension);
    destroy(queue);
}

static void nap_until_opened(void *gate)
{
    while (!gate_is_open(gate))
        rq_sleep(RQ_US(500));
}

static void many_short_suspensions_add_up_to_one_report(void)
{
    struct gate done = {0};
    rq_queue *queue = QUEUE(.fibers = true);
    post_watched(queue, nap_until_opened, &done, LIMIT_NS);
    expect_one_report();
    gate_open(&done);
    destroy(queue);
}

static void overrun_then_nap(void *gate)
{
    gate_wait(&reports);
    nap_until_opened(gate);
}

static void a_report_from_before_the_first_suspension_is_not_repeated(void)
{
    struct gate done = {0};
    rq_queue *queue = QUEUE(.fibers = true);
    post_watched(queue, overrun_then_nap, &done, LIMIT_NS);
    expect_one_report();
    gate_open(&done);
    destroy(queue);
}

static void yield_then_compute(void *gate)
{
    rq_yield();
    gate_spin(gate);
}

static void a_resumed_task_that_computes_is_reported_once(void)
{
    struct gate done = {0};
    rq_queue *queue = QUEUE(.fibers = true);
    post_watched(queue, yield_then_compute, &done, LIMIT_NS);
    expect_one_report();
    gate_open(&done);
    destroy(queue);
}

static void promise_5_a_suspended_task_is_reported_while_every_worker_is_stuck(void)
{
    CONFIGURE(.cpus = 2, .max_threads = 2);
    struct suspension suspension;
    struct hold hold = {0};
    rq_queue *queue = QUEUE(.fibers = true), *stuck = QUEUE(.concurrency = 2);
    suspension_begin(&suspension);
    occupy(stuck, &hold);
    post_watched(queue, stay_suspended, &suspension, RQ_MS(100));
    gate_wait(&suspension.entered);
    occupy(stuck, &hold);
    expect_one_report();
    release_and_destroy(&hold, stuck);
    suspension_end(&suspension);
    destroy(queue);
}

static void a_new_process_limit_reaches_tasks_that_are_suspended(void)
{
    struct suspension suspension;
    rq_queue *queue = QUEUE(.fibers = true, .concurrency = 2);
    suspension_begin(&suspension);
    submitted_at = now_ns();
    POST(queue, stay_suspended, &suspension, .name = "watched");
    POST(queue, stay_suspended, &suspension, .name = "exempt", .watchdog_ns = RQ_FOREVER);
    gate_wait_count(&suspension.entered, 2);
    rq_watchdog_set_on_overrun(check_report, "watched");
    rq_watchdog_set_limit(LIMIT_NS);
    gate_wait(&reports);
    rq_watchdog_set_limit(0);
    suspension_end(&suspension);
    destroy(queue);
}

static void yield_once(void *unused)
{
    (void)unused;
    rq_yield();
}

static void a_limit_ends_with_its_task_though_the_stack_lives_on(void)
{
    CONFIGURE(.cpus = 1, .max_threads = 1);
    struct suspension suspension;
    rq_queue *queue = QUEUE(.fibers = true);
    suspension_begin(&suspension);
    post_watched(queue, yield_once, NULL, RQ_MS(100));
    suspend_tasks(queue, &suspension, 1);
    bool ended_in_time = now_ns() - submitted_at < RQ_MS(100);
    sleep_ms(100 + GRACE_MS);
    assert_in_range(gate_count(&reports), 0, !ended_in_time);
    suspension_end(&suspension);
    destroy(queue);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ringq_test(a_task_that_stays_suspended_is_reported_once),
        ringq_test(many_short_suspensions_add_up_to_one_report),
        ringq_test(a_report_from_before_the_first_suspension_is_not_repeated),
        ringq_test(a_resumed_task_that_computes_is_reported_once),
        ringq_test(promise_5_a_suspended_task_is_reported_while_every_worker_is_stuck),
        ringq_test(a_new_process_limit_reaches_tasks_that_are_suspended),
        ringq_test(a_limit_ends_with_its_task_though_the_stack_lives_on),
    };
    return RUN_TESTS(tests);
}
