/* idle.c - a runtime with nothing to do costs no wake-ups and little memory. */
#include "support/fibers.h"

static void promise_7_an_idle_runtime_makes_no_wake_ups(void)
{
    /* Bring out spare workers, timers, a second class and the watchdog first. */
    CONFIGURE(.cpus = 2);
    struct hold hold = {0};
    struct gate overran = {0};
    rq_queue *queue = QUEUE(.concurrency = 6, .watchdog_ns = RQ_MS(5),
                            .on_overrun = open_gate_on_overrun, .context = &overran);
    for (int i = 0; i < 6; i++)
        occupy(queue, &hold);
    gate_wait(&overran);
    gate_open(&hold.release);
    POST(queue, do_nothing, NULL, .qos = RQ_QOS_UTILITY, .delay_ns = RQ_MS(1));
    drain(queue);

    /* Tasks that cannot start are no reason to wake up. */
    rq_queue *paused = new_queue(NULL);
    assert_ok(rq_queue_pause(paused));
    post(paused, do_nothing, NULL);
    POST(queue, do_nothing, NULL, .delay_ns = AN_HOUR);

    WAIT_UNTIL(runtime_stays_quiet());
    assert_int_equal(outcome(SUBMIT(queue, do_nothing, NULL, .delay_ns = RQ_MS(1))), RQ_TASK_DONE);
    destroy(queue);
    destroy(paused);
}

static void promise_7_memory_goes_back_after_a_burst(void)
{
    skip_under_asan("freed memory stays resident");
    skip_under_tsan("shadow memory is resident too");
    rq_queue *queue = QUEUE(.concurrency = 2);
    run_on(queue, do_nothing, NULL);
    size_t before = process_bytes("VmRSS");

    assert_ok(rq_queue_pause(queue));
    for (int i = 0; i < 100000; i++) {
        for (int plain = 0; plain < 10; plain++)
            post(queue, do_nothing, NULL);
        POST(queue, rq_free, rq_alloc(100), .name = "named", .delay_ns = i % 2);
    }
    size_t burst = process_bytes("VmRSS") - before;
    assert_in_range(burst, 16 << 20, SIZE_MAX / 2);
    assert_ok(rq_queue_resume(queue));
    drain(queue);

    WAIT_UNTIL(process_bytes("VmRSS") < before + burst / 10);
    destroy(queue);
}

static void promise_7_tasks_that_wait_make_no_wake_ups(void)
{
    struct suspension suspension;
    rq_watchdog_set_limit(AN_HOUR);
    rq_queue *fibers = QUEUE(.fibers = true, .concurrency = 3), *threads = new_queue(NULL);
    suspension_begin(&suspension);
    suspend_tasks(fibers, &suspension, 3);
    WAIT_UNTIL(runtime_stays_quiet());
    suspend_tasks(threads, &suspension, 1);
    WAIT_UNTIL(runtime_stays_quiet());
    suspension_end(&suspension);
    destroy(fibers);
    destroy(threads);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ringq_test(promise_7_an_idle_runtime_makes_no_wake_ups),
        ringq_test(promise_7_memory_goes_back_after_a_burst),
        ringq_test(promise_7_tasks_that_wait_make_no_wake_ups),
    };
    return RUN_TESTS(tests);
}
