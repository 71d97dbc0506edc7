/* fiber_watchdog.c - a task's limit runs on while it is suspended. */
#include "support/channel.h"
#include "support/fibers.h"

#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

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

static struct channel channel;
static struct hold after_input;
static _Atomic uint64_t input_sent_at;

static void read_then_hold(void *unused)
{
    (void)unused;
    assert_returns(rq_read(channel.out, &(char){0}, 1, RQ_FOREVER), 1);
    hold_blocked(&after_input);
}

static void send_input(void)
{
    input_sent_at = now_ns();
    assert_int_equal(write(channel.in, "x", 1), 1);
}

static void expect_a_whole_limit_since_the_input(const rq_overrun *overrun, void *unused)
{
    (void)unused;
    assert_true(input_sent_at && now_ns() - input_sent_at >= overrun->limit_ns);
    gate_open(&reports);
}

/* The limit is set only once the task waits, since a slow machine could make it overrun before. */
static void check_input_is_left_out(bool fibers)
{
    channel = open_channel(UNIX);
    rq_queue *queue = QUEUE(.fibers = fibers, .concurrency = 2);
    run_on(queue, do_nothing, NULL);
    post(queue, read_then_hold, NULL);
    WAIT_UNTIL(runtime_stays_quiet());
    rq_watchdog_set_on_overrun(expect_a_whole_limit_since_the_input, NULL);
    rq_watchdog_set_limit(LIMIT_NS);
    sleep_ms(2 * GRACE_MS);
    assert_int_equal(rq_watchdog_overdue(), 0);
    send_input();
    gate_wait(&reports);
    release_and_destroy(&after_input, queue);
    close_channel(channel);
}

static void the_process_limit_begins_anew_after_a_fibers_wait_for_input(void)
{
    check_input_is_left_out(true);
}

static void the_process_limit_begins_anew_after_a_threads_wait_for_input(void)
{
    check_input_is_left_out(false);
}

static void receive_then_wait(void *items)
{
    assert_ok(rq_channel_receive(items, NULL, RQ_FOREVER));
    assert_ok(rq_channel_send(items, NULL, RQ_FOREVER));
}

/* The fiber is suspended again before the supervisor can see it run. */
static void the_process_limit_leaves_out_a_receive_but_not_the_send_after_it(void)
{
    rq_channel *items;
    assert_ok(rq_channel_create(&items, NULL));
    rq_queue *queue = QUEUE(.fibers = true, .concurrency = 2);
    run_on(queue, do_nothing, NULL);
    post(queue, receive_then_wait, items);
    WAIT_UNTIL(runtime_stays_quiet());
    rq_watchdog_set_on_overrun(expect_a_whole_limit_since_the_input, NULL);
    rq_watchdog_set_limit(LIMIT_NS);
    sleep_ms(2 * GRACE_MS);
    assert_int_equal(rq_watchdog_overdue(), 0);
    input_sent_at = now_ns();
    assert_ok(rq_channel_send(items, NULL, patiently()));
    gate_wait(&reports);
    assert_ok(rq_channel_receive(items, NULL, patiently()));
    destroy(queue);
    assert_ok(rq_channel_destroy(items));
}

static void note_wait_for_input(const rq_overrun *overrun, void *unused)
{
    (void)unused;
    if (overrun->doing == RQ_DOING_SUSPENDED)
        assert_string_equal(overrun->waits_on, "a descriptor");
    gate_open(&reports);
}

static void check_input_counts(rq_queue_opts opts, uint64_t task_limit_ns)
{
    channel = open_channel(UNIX);
    rq_watchdog_set_on_overrun(note_wait_for_input, NULL);
    gate_open(&after_input.release);
    for (int fibers = 0; fibers < 2; fibers++) {
        opts.fibers = fibers;
        rq_queue *queue = new_queue(&opts);
        unsigned before = gate_count(&reports);
        POST(queue, read_then_hold, NULL, .watchdog_ns = task_limit_ns);
        gate_wait_count(&reports, before + 1);
        send_input();
        destroy(queue);
    }
    close_channel(channel);
}

static void a_wait_for_input_counts_in_a_serial_queue(void)
{
    rq_watchdog_set_limit(LIMIT_NS);
    check_input_counts((rq_queue_opts){0}, 0);
}

static void a_wait_for_input_counts_towards_a_queues_or_a_tasks_own_limit(void)
{
    check_input_counts((rq_queue_opts){.concurrency = 2, .watchdog_ns = LIMIT_NS}, 0);
    check_input_counts((rq_queue_opts){.concurrency = 2}, LIMIT_NS);
}

static rq_wait_group go;

static void wait_for_go(void *entered)
{
    gate_open(entered);
    assert_ok(rq_wait_group_wait(&go));
}

static void a_stop_of_the_process_is_not_held_against_a_crowd_of_fibers(void)
{
    /* The larger is about as many stacks as a kernel without guard regions allows. */
    const unsigned count = UNDER_TSAN || UNDER_ASAN || under_qemu_user() ? 300 : 15000;
    const unsigned limit_ms = 1000, stop_ms = 2000;
    struct gate entered = {0};
    rq_watchdog_set_limit(RQ_FOREVER);
    rq_watchdog_set_on_overrun(open_gate_on_overrun, &reports);
    rq_queue *queue = QUEUE(.fibers = true, .concurrency = (int)count);
    assert_ok(rq_wait_group_add(&go, 1));
    uint64_t began = now_ns();
    for (unsigned i = 0; i < count; i++)
        post(queue, wait_for_go, &entered);
    gate_wait_count(&entered, count);
    uint64_t limit = now_ns() - began + RQ_MS(limit_ms);
    rq_watchdog_set_limit(limit);
    sleep_ms(GRACE_MS); /* the supervisor goes dormant */
    struct standstill stop = stand_still_for(stop_ms);
    bool stopped_in_time = stop.from - began < limit - RQ_MS(limit_ms / 2);

    /* All are still watched, but the first report comes well after the stop. */
    gate_wait(&reports);
    assert_true(!stopped_in_time || now_ns() - stop.until >= RQ_MS(limit_ms / 10));
    WAIT_UNTIL(rq_watchdog_overdue() == count);
    assert_ok(rq_wait_group_done(&go));
    destroy(queue);
    assert_int_equal(rq_watchdog_overdue(), 0);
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
        ringq_test(the_process_limit_begins_anew_after_a_fibers_wait_for_input),
        ringq_test(the_process_limit_begins_anew_after_a_threads_wait_for_input),
        ringq_test(the_process_limit_leaves_out_a_receive_but_not_the_send_after_it),
        ringq_test(a_wait_for_input_counts_in_a_serial_queue),
        ringq_test(a_wait_for_input_counts_towards_a_queues_or_a_tasks_own_limit),
        ringq_test(a_stop_of_the_process_is_not_held_against_a_crowd_of_fibers),
    };
    return RUN_TESTS(tests);
}
