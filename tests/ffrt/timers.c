/* timers.c - ffrt_timer_start() and ffrt_timer_stop(). */
#include "fixture.h"

#include <ringq/ringq.h>
#include <stdatomic.h>

#define HOUR_MS (HOUR_US / 1000)

static struct gate calls;
static struct hold hold;

static void handles_count_from_zero_and_stay_known(void)
{
    assert_int_equal(ffrt_timer_stop(ffrt_qos_default, 0), -1);
    assert_int_equal(ffrt_timer_start(ffrt_qos_default, 1, NULL, NULL, false), -1);
    assert_int_equal(ffrt_timer_start(-7, 0, &calls, open_gate, false), 0);
    assert_int_equal(ffrt_timer_start(99, UINT64_MAX, &calls, open_gate, true), 1);
    gate_wait(&calls);
    for (int round = 0; round < 2; round++) {
        assert_int_equal(ffrt_timer_stop(ffrt_qos_background, 0), 0);
        assert_int_equal(ffrt_timer_stop(ffrt_qos_background, 1), 0);
    }
    assert_int_equal(ffrt_timer_stop(ffrt_qos_default, 2), -1);
    assert_int_equal(ffrt_timer_stop(ffrt_qos_default, -1), -1);
    assert_int_equal(gate_count(&calls), 1);
    WAIT_UNTIL(rq_stop(patiently()) == 0);
}

static void check_gap(void *returned_at)
{
    assert_true(now_ns() >= *(uint64_t *)returned_at + 2 * MS_NS);
    assert_int_equal(ffrt_this_task_get_qos(), ffrt_qos_utility);
    assert_int_equal(ffrt_this_queue_get_id(), -1);
    ffrt_usleep(MS_US);
    gate_open(&calls);
    *(uint64_t *)returned_at = now_ns();
}

static void a_repeat_counts_from_the_end_of_the_previous_call(void)
{
    uint64_t returned_at = now_ns();
    ffrt_timer_t timer = ffrt_timer_start(ffrt_qos_utility, 2, &returned_at, check_gap, true);
    gate_wait_count(&calls, 4);
    assert_int_equal(ffrt_timer_stop(ffrt_qos_utility, timer), 0);
}

static void callbacks_of_one_class_run_one_at_a_time(void)
{
    struct gate other_class = {0};
    ffrt_timer_start(ffrt_qos_default, 0, &hold, hold_blocked, false);
    gate_wait(&hold.started);
    ffrt_timer_start(ffrt_qos_default, 0, &calls, open_gate, false);
    ffrt_timer_t other = ffrt_timer_start(ffrt_qos_utility, 0, &other_class, open_gate, false);
    gate_wait(&other_class);
    ffrt_timer_stop(ffrt_qos_utility, other);
    dawdle(NULL);
    assert_false(gate_is_open(&calls));
    gate_open(&hold.release);
    gate_wait(&calls);
}

static void run_slowly(void *unused)
{
    gate_open(&hold.started);
    dawdle(unused);
    gate_open(&calls);
}

static void stop_waits_for_a_running_callback_and_none_follows(void)
{
    ffrt_timer_t timer = ffrt_timer_start(ffrt_qos_default, 0, NULL, run_slowly, true);
    gate_wait(&hold.started);
    assert_int_equal(ffrt_timer_stop(ffrt_qos_default, timer), 0);
    unsigned finished = gate_count(&calls);
    dawdle(NULL);
    assert_int_equal(gate_count(&hold.started), finished);
}

static void stop_both(void *unused)
{
    (void)unused;
    assert_int_equal(ffrt_timer_stop(ffrt_qos_default, 0), 0);
    assert_int_equal(ffrt_timer_stop(ffrt_qos_default, 1), 0);
    gate_open(&calls);
}

static void m2_a_callback_can_stop_its_own_timer_and_others(void)
{
    ffrt_timer_start(ffrt_qos_default, HOUR_MS, NULL, do_nothing, true);
    ffrt_timer_start(ffrt_qos_default, 0, NULL, stop_both, true);
    gate_wait(&calls);
    WAIT_UNTIL(rq_stop(patiently()) == 0);
    assert_int_equal(gate_count(&calls), 1);
}

static void count_call(void *count)
{
    ++*(int *)count;
}

static void start_and_stop(void *unused)
{
    (void)unused;
    for (int round = 0; round < 100; round++) {
        int count = 0; /* a call after the stop would race the next round */
        ffrt_timer_t timer = ffrt_timer_start(round % 3, 0, &count, count_call, round % 2);
        ffrt_usleep((uint64_t)round % 7 * 10);
        assert_int_equal(ffrt_timer_stop(0, timer), 0);
        assert_true(round % 2 || count <= 1);
    }
}

static void racing_starts_and_stops_leave_nothing_behind(void)
{
    ffrt_queue_t queue = concurrent_queue(3);
    for (int i = 0; i < 3; i++)
        ffrt_queue_submit_f(queue, start_and_stop, NULL, NULL);
    start_and_stop(NULL);
    ffrt_queue_destroy(queue);
    WAIT_UNTIL(rq_stop(patiently()) == 0);
}

static void use_timer(void *unused)
{
    (void)unused;
    assert_int_equal(ffrt_timer_stop(ffrt_qos_default, 0), 0);
    assert_int_equal(ffrt_timer_start(ffrt_qos_default, 0, &calls, open_gate, false), 1);
    gate_wait(&calls);
}

static void a_forked_child_has_timers_of_its_own(void)
{
    skip_under_tsan("it cannot start threads after a fork");
    skip_under_asan("it reports the parent's timers as the child's leaks");
    ffrt_timer_start(ffrt_qos_default, HOUR_MS, NULL, do_nothing, false);
    run_in_child(use_timer, NULL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        isolated_test(handles_count_from_zero_and_stay_known),
        isolated_test(a_repeat_counts_from_the_end_of_the_previous_call),
        isolated_test(callbacks_of_one_class_run_one_at_a_time),
        isolated_test(stop_waits_for_a_running_callback_and_none_follows),
        isolated_test(m2_a_callback_can_stop_its_own_timer_and_others),
        isolated_test(racing_starts_and_stops_leave_nothing_behind),
        isolated_test(a_forked_child_has_timers_of_its_own),
    };
    return RUN_TESTS(tests);
}
