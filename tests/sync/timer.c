/* timer.c - one-shot and repeating timers. */
#include "actors.h"

#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#define START(queue, fn, ...)                                                                    \
    assert_ok(rq_timer_start(queue, fn, NULL, &(rq_timer_opts){.on_end = note_end, __VA_ARGS__}, \
                             &timer))

static rq_timer *timer;
static struct gate calls, ends;
static struct hold hold;
static uint64_t times[64], missed[64];

static void note_end(void *unused)
{
    (void)unused;
    gate_open(&ends);
}

static void note_call(void *unused)
{
    (void)unused;
    unsigned call = gate_count(&calls);
    if (call < COUNT(times)) {
        times[call] = now_ns();
        missed[call] = rq_timer_missed(timer);
    }
    gate_open(&calls);
}

static void finish(rq_queue *queue)
{
    destroy(queue);
    assert_int_equal(gate_count(&ends), 1);
    assert_ok(rq_timer_stop(timer, 0));
    assert_int_equal(gate_count(&ends), 1);
    rq_timer_release(timer);
}

static void note_call_on(void *queue)
{
    assert_ptr_equal(rq_current_queue(), queue);
    assert_int_equal(rq_current_qos(), RQ_QOS_UTILITY);
    note_call(NULL);
}

static void promise_4_a_one_shot_timer_runs_once_on_its_queue_and_not_early(void)
{
    rq_queue *queue = new_queue(NULL);
    uint64_t start_time = now_ns();
    rq_timer_opts opts = {.delay_ns = RQ_MS(5), .qos = RQ_QOS_UTILITY, .on_end = note_end};
    assert_ok(rq_timer_start(queue, note_call_on, queue, &opts, NULL));
    gate_wait(&ends);
    destroy(queue);
    assert_int_equal(gate_count(&calls), 1);
    assert_true(times[0] >= start_time + RQ_MS(5));
}

static void note_call_and_work(void *unused)
{
    note_call(unused);
    rq_sleep(RQ_MS(1));
}

/* Each call takes over two periods. The count of periods, run or missed, must still keep up with
 * the clock: all that ended before a call returned are accounted for by the next call. */
static void a_repeating_timer_skips_missed_periods_and_does_not_drift(void)
{
    const uint64_t period = RQ_US(400);
    rq_queue *queue = QUEUE(.fibers = true, .concurrency = 4);
    uint64_t earliest_start = now_ns();
    START(queue, note_call_and_work, .period_ns = period);
    uint64_t latest_start = now_ns();
    gate_wait_count(&calls, 30);
    assert_ok(rq_timer_stop(timer, RQ_FOREVER));
    for (unsigned call = 1; call < 30; call++) {
        uint64_t due_after = (call + missed[call]) * period;
        assert_true(times[call] >= earliest_start + due_after);
        assert_true(latest_start + due_after >= times[call - 1] + RQ_MS(1));
    }
    finish(queue);
}

static void a_period_can_count_from_the_previous_return(void)
{
    rq_queue *queue = new_queue(NULL);
    START(queue, note_call_and_work, .period_ns = RQ_MS(2), .from_return = true);
    gate_wait_count(&calls, 5);
    assert_ok(rq_timer_stop(timer, RQ_FOREVER));
    for (int call = 1; call < 5; call++)
        assert_true(times[call] - times[call - 1] >= RQ_MS(3));
    assert_int_equal(rq_timer_missed(timer), 0);
    finish(queue);
}

static void stop_on_third_call(void *unused)
{
    note_call(unused);
    if (gate_count(&calls) == 3) {
        assert_ok(rq_timer_stop(timer, RQ_FOREVER));
        assert_false(gate_is_open(&ends));
    }
}

static void a_timer_can_be_stopped_from_its_own_call(void)
{
    rq_queue *queue = QUEUE(.fibers = true);
    START(queue, stop_on_third_call, .period_ns = RQ_US(100));
    gate_wait(&ends);
    finish(queue);
    assert_int_equal(gate_count(&calls), 3);
}

static void stay_in_call(void *unused)
{
    (void)unused;
    hold_blocked(&hold);
}

static void stop_waits_for_the_call_in_progress(void)
{
    rq_queue *queue = new_queue(NULL);
    START(queue, stay_in_call, .period_ns = 1);
    gate_wait(&hold.started);
    assert_times_out(rq_timer_stop(timer, deadline));
    assert_false(gate_is_open(&ends));
    gate_open(&hold.release);
    assert_ok(rq_timer_stop(timer, RQ_FOREVER));
    assert_true(gate_is_open(&ends));
    assert_int_equal(gate_count(&hold.started), 1);
    finish(queue);
}

static void stop_timer(void *unused)
{
    (void)unused;
    assert_ok(rq_timer_stop(timer, RQ_FOREVER));
}

static void a_task_of_the_same_queue_stops_it_and_frees_its_place(void)
{
    rq_queue *queue = QUEUE(.on_drop = note_drop);
    START(queue, note_call, .name = "hourly", .delay_ns = AN_HOUR);
    assert_returns(rq_queue_count_named(queue, "hourly"), 1);
    run_on(queue, stop_timer, NULL);
    assert_returns(rq_queue_count(queue), 0);
    finish(queue);
    assert_false(gate_is_open(&calls));
}

static void destroying_the_queue_ends_it(void)
{
    rq_queue *queue = new_queue(NULL);
    START(queue, note_call, .period_ns = AN_HOUR);
    gate_wait(&calls);
    finish(queue);
}

static struct gate destroyed;

static void destroy_own_queue(void *queue)
{
    destroy(queue);
}

static void on_destroyed_comes_after_an_on_end_on_another_thread(void)
{
    rq_queue *queue = QUEUE(.on_destroyed = open_gate, .context = &destroyed);
    rq_timer_opts opts = {.delay_ns = AN_HOUR, .on_end = hold_blocked};
    assert_ok(rq_timer_start(queue, do_nothing, &hold, &opts, &timer));
    struct user_thread stopper;
    start_thread(&stopper, stop_timer, NULL);
    gate_wait(&hold.started);

    /* A destroy from an `on_drop` does not wait, and leaves the rest to the cancel around it. */
    POST(queue, do_nothing, queue, .delay_ns = AN_HOUR, .on_drop = destroy_own_queue);
    assert_int_equal(rq_queue_cancel_all(queue), 1);
    bool was_early = gate_is_open(&destroyed);
    gate_open(&hold.release);
    join_thread(&stopper);
    assert_false(was_early);
    gate_wait(&destroyed);
    rq_timer_release(timer);
}

static void destroy_before_on_destroyed(void *queue)
{
    destroy(queue);
    assert_false(gate_is_open(&destroyed));
}

static void on_end_can_destroy_the_queue(void)
{
    rq_queue *queue = QUEUE(.on_destroyed = open_gate, .context = &destroyed);
    rq_timer_opts opts = {.delay_ns = AN_HOUR, .on_end = destroy_before_on_destroyed};
    assert_ok(rq_timer_start(queue, do_nothing, queue, &opts, &timer));
    stop_timer(NULL);
    gate_wait(&destroyed);
    rq_timer_release(timer);
}

static void cancelling_its_task_ends_it(void)
{
    rq_queue *queue = new_queue(NULL);
    START(queue, note_call, .delay_ns = RQ_FOREVER, .period_ns = 1);
    assert_returns(rq_queue_cancel_all(queue), 1);
    assert_true(gate_is_open(&ends));
    finish(queue);
}

/* Return: a queue that is full when the timer's first call returns. */
static rq_queue *crowd_out_timer(rq_task **filler)
{
    rq_queue *queue = QUEUE(.capacity = 1);
    START(queue, stay_in_call, .period_ns = RQ_US(100));
    gate_wait(&hold.started);
    *filler = SUBMIT(queue, do_nothing, NULL, .delay_ns = AN_HOUR);
    gate_open(&hold.release);
    return queue;
}

static void it_keeps_its_place_in_a_full_queue(void)
{
    rq_task *filler;
    rq_queue *queue = crowd_out_timer(&filler);
    gate_wait_count(&hold.started, 3);
    assert_returns(rq_post(queue, do_nothing, NULL), -EAGAIN);
    assert_ok(rq_task_cancel(filler));
    rq_task_release(filler);
    finish(queue);
}

static void it_ends_with_a_full_queue(void)
{
    rq_task *filler;
    finish(crowd_out_timer(&filler));
    rq_task_release(filler);
}

static void a_refused_timer_calls_nothing(void)
{
    rq_queue *queue = QUEUE(.capacity = 1);
    rq_timer_opts opts = {.on_end = note_end};
    assert_refused(rq_timer_start(NULL, note_call, NULL, &opts, &timer), -EINVAL, "queue");
    assert_refused(rq_timer_start(queue, NULL, NULL, NULL, &timer), -EINVAL, "function");
    POST(queue, do_nothing, NULL, .delay_ns = AN_HOUR);
    assert_refused(rq_timer_start(queue, note_call, NULL, &opts, &timer), -EAGAIN, "full");
    assert_ok(rq_queue_close(queue));
    assert_returns(rq_timer_start(queue, note_call, NULL, NULL, &timer), -ESHUTDOWN);
    assert_null(timer);
    assert_returns(rq_timer_stop(NULL, 0), -EINVAL);
    destroy(queue);
    assert_false(gate_is_open(&calls) || gate_is_open(&ends));
}

static void calls_and_delays_with_leeway_wait_for_a_common_time(void)
{
    uint64_t step = RQ_MS(50), shared = now_ns() / step * step + step - 1;
    rq_queue *queue = QUEUE(.name = "leeway");
    START(queue, note_call, .delay_ns = step, .leeway_ns = step);
    POST(queue, note_call, NULL, .delay_ns = step, .leeway_ns = step + step / 2);
    gate_wait_count(&calls, 2);
    assert_true(times[0] >= shared + step);
    finish(queue);
}

static uint64_t read_clock(rq_clock clock)
{
    struct timespec time;
    clock_gettime(clock == RQ_CLOCK_WALL ? CLOCK_REALTIME : CLOCK_BOOTTIME, &time);
    return (uint64_t)time.tv_sec * RQ_SEC(1) + (uint64_t)time.tv_nsec;
}

static rq_clock timers_clock;

static void note_call_on_clock(void *unused)
{
    (void)unused;
    if (gate_count(&calls) < COUNT(times))
        times[gate_count(&calls)] = read_clock(timers_clock);
    gate_open(&calls);
}

static void check_calls_on(rq_clock clock)
{
    rq_queue *queue = new_queue(NULL);
    uint64_t first = read_clock(timers_clock = clock) + RQ_MS(5);
    START(queue, note_call_on_clock, .clock = clock, .at_ns = first, .period_ns = RQ_MS(2));
    gate_wait_count(&calls, 4);
    finish(queue);
    for (unsigned call = 0; call < 4; call++)
        assert_true(times[call] >= first + call * RQ_MS(2));
}

static void promise_4_a_wall_clock_timer_is_not_early(void)
{
    check_calls_on(RQ_CLOCK_WALL);
}

static void promise_4_a_boot_clock_timer_is_not_early(void)
{
    check_calls_on(RQ_CLOCK_BOOT);
}

static void a_time_that_is_past_gives_a_call_at_once(void)
{
    rq_queue *queue = new_queue(NULL);
    rq_timer_opts both = {.at_ns = 1, .delay_ns = 1}, bad = {.clock = (rq_clock)3};
    assert_refused(rq_timer_start(queue, note_call, NULL, &both, NULL), -EINVAL, "at_ns");
    assert_refused(rq_timer_start(queue, note_call, NULL, &bad, NULL), -EINVAL, "clock");
    START(queue, note_call, .clock = RQ_CLOCK_WALL, .at_ns = 1);
    gate_wait(&ends);
    assert_int_equal(gate_count(&calls), 1);
    finish(queue);
}

static void wall_clock_timers_share_a_descriptor(void)
{
    rq_queue *queue = new_queue(NULL);
    rq_timer_opts opts = {.clock = RQ_CLOCK_WALL, .delay_ns = AN_HOUR, .on_end = note_end};
    for (int i = 0; i < 500; i++)
        assert_ok(rq_timer_start(queue, note_call, NULL, &opts, NULL));
    assert_in_range(open_descriptors(), 0, 499);
    destroy(queue);
    assert_int_equal(gate_count(&ends), 500);
    assert_false(gate_is_open(&calls));
}

static void shift_wall_clock(time_t seconds)
{
    struct timespec time;
    clock_gettime(CLOCK_REALTIME, &time);
    time.tv_sec += seconds;
    assert_ok(clock_settime(CLOCK_REALTIME, &time));
}

/* The second round shows that a jump is still heard of after the first. */
static void a_wall_clock_timer_follows_a_change_of_the_clock(void)
{
    if (!getenv("RINGQ_TEST_GUEST") || geteuid())
        skip_with("outside the guest: ", "only root in the guest may set the clock");
    rq_queue *queue = new_queue(NULL);
    START(queue, note_call, .clock = RQ_CLOCK_WALL, .delay_ns = AN_HOUR, .period_ns = AN_HOUR);
    for (unsigned round = 0; round < 2; round++) {
        shift_wall_clock(-3600);
        sleep_ms(GRACE_MS);
        shift_wall_clock(3600);
        sleep_ms(GRACE_MS);
        assert_int_equal(gate_count(&calls), round);
        shift_wall_clock(3600);
        gate_wait_count(&calls, round + 1);
    }
    shift_wall_clock(-7200);
    finish(queue);
}

static void stop_in_child(void *unused)
{
    (void)unused;
    assert_refused(rq_timer_stop(timer, 0), -ESTALE, "forked");
    assert_false(gate_is_open(&ends));
    _exit(0); /* a leak checker would find what the threads that are gone were using */
}

static void a_forked_child_cannot_end_its_parents_timer(void)
{
    rq_queue *queue = new_queue(NULL);
    START(queue, note_call, .clock = RQ_CLOCK_BOOT, .delay_ns = AN_HOUR);
    run_in_child(stop_in_child, NULL);
    finish(queue);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ringq_test(promise_4_a_one_shot_timer_runs_once_on_its_queue_and_not_early),
        ringq_test(a_repeating_timer_skips_missed_periods_and_does_not_drift),
        ringq_test(a_period_can_count_from_the_previous_return),
        ringq_test(a_timer_can_be_stopped_from_its_own_call),
        ringq_test(stop_waits_for_the_call_in_progress),
        ringq_test(a_task_of_the_same_queue_stops_it_and_frees_its_place),
        ringq_test(destroying_the_queue_ends_it),
        ringq_test(on_destroyed_comes_after_an_on_end_on_another_thread),
        ringq_test(on_end_can_destroy_the_queue),
        ringq_test(cancelling_its_task_ends_it),
        ringq_test(it_keeps_its_place_in_a_full_queue),
        ringq_test(it_ends_with_a_full_queue),
        ringq_test(a_refused_timer_calls_nothing),
        ringq_test(promise_4_a_wall_clock_timer_is_not_early),
        ringq_test(promise_4_a_boot_clock_timer_is_not_early),
        ringq_test(a_time_that_is_past_gives_a_call_at_once),
        ringq_test(wall_clock_timers_share_a_descriptor),
        ringq_test(a_wall_clock_timer_follows_a_change_of_the_clock),
        ringq_test(a_forked_child_cannot_end_its_parents_timer),
        ringq_test(calls_and_delays_with_leeway_wait_for_a_common_time),
    };
    return RUN_TESTS(tests);
}
