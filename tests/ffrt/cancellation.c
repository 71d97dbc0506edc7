/* cancellation.c - every way in which a task is dropped, and the end of a queue. */
#include "fixture.h"

#include <pthread.h>
#include <string.h>

static struct hold hold;
static struct probe task, other;

static void submit_named(ffrt_queue_t queue, struct probe *probe, const char *name)
{
    ffrt_task_attr_t attr = named(name);
    ffrt_queue_submit(queue, function_for(probe), &attr);
    ffrt_task_attr_destroy(&attr);
}

static void release_hold(void *unused)
{
    (void)unused;
    gate_open(&hold.release);
}

static void cancel_wins_once_and_destroys_before_it_returns(void)
{
    ffrt_queue_t queue = serial_queue();
    ffrt_task_handle_t running = ffrt_queue_submit_h_f(queue, hold_blocked, &hold, NULL);
    ffrt_task_handle_t waiting = ffrt_queue_submit_h(queue, function_for(&task), NULL);
    gate_wait(&hold.started);
    assert_int_equal(ffrt_queue_cancel(running), 1);
    assert_int_equal(ffrt_queue_cancel(waiting), 0);
    assert_calls(&task, 0, 1);
    assert_int_equal(ffrt_queue_cancel(waiting), 1);
    wait_and_destroy(waiting);

    gate_open(&hold.release);
    ffrt_queue_wait(running);
    assert_int_equal(ffrt_queue_cancel(running), 1);
    ffrt_task_handle_destroy(running);
    finish(queue);
    assert_calls(&task, 0, 1);
}

static void *wait_and_expect_destroyed(void *handle)
{
    ffrt_queue_wait(handle);
    assert_calls(&task, 0, 1);
    return NULL;
}

static void m10_the_waiters_of_a_cancelled_task_wake_after_its_destroy(void)
{
    ffrt_queue_t queue = serial_queue();
    task.on_destroy = dawdle;
    ffrt_task_attr_t distant = delayed(HOUR_US);
    ffrt_task_handle_t handle = ffrt_queue_submit_h(queue, function_for(&task), &distant);
    pthread_t waiter;
    assert_int_equal(pthread_create(&waiter, NULL, wait_and_expect_destroyed, handle), 0);
    assert_int_equal(ffrt_queue_cancel(handle), 0);
    pthread_join(waiter, NULL);
    ffrt_task_handle_destroy(handle);
    ffrt_queue_destroy(queue);
}

static void a_dropped_plain_argument_is_not_taken_for_a_header(void)
{
    ffrt_queue_t queue = serial_queue();
    occupy(queue, &hold);
    ffrt_function_header_t *header = function_for(&task);
    ffrt_queue_submit_f(queue, do_nothing, header, NULL);
    ffrt_queue_cancel_all(queue);
    assert_calls(&task, 0, 0);
    ffrt_queue_submit(queue, header, NULL);
    gate_open(&hold.release);
    finish(queue);
    assert_calls(&task, 1, 1);
}

static void m3_tasks_behind_a_running_one_are_counted_and_cancelled(void)
{
    ffrt_queue_t queue = serial_queue();
    assert_true(ffrt_queue_is_idle(queue));
    struct hold first = {0};
    occupy(queue, &first);
    assert_true(ffrt_queue_is_idle(queue));

    /* FFRT would claim all of these as one batch when the first task ends. */
    ffrt_queue_submit_f(queue, hold_blocked, &hold, NULL);
    for (int i = 0; i < 10; i++)
        ffrt_queue_submit(queue, function_for(&task), NULL);
    ffrt_task_attr_t distant = delayed(HOUR_US);
    ffrt_queue_submit(queue, function_for(&task), &distant);
    gate_open(&first.release);
    gate_wait(&hold.started);
    assert_int_equal(ffrt_queue_get_task_cnt(queue), 11);
    assert_false(ffrt_queue_is_idle(queue));

    ffrt_queue_cancel_all(queue);
    assert_calls(&task, 0, 11);
    assert_true(ffrt_queue_is_idle(queue));
    gate_open(&hold.release);
    wait_and_destroy(ffrt_queue_submit_h(queue, function_for(&other), NULL));
    assert_calls(&other, 1, 1);
    ffrt_queue_destroy(queue);
}

static void submit_other(void *queue)
{
    ffrt_queue_submit(queue, function_for(&other), NULL);
}

static void m2_a_destroy_function_may_submit_during_cancel_all(void)
{
    ffrt_queue_t queue = serial_queue();
    occupy(queue, &hold);
    task = (struct probe){.on_destroy = submit_other, .arg = queue};
    ffrt_queue_submit(queue, function_for(&task), NULL);
    ffrt_queue_cancel_all(queue);
    gate_open(&hold.release);
    finish(queue);
    assert_calls(&other, 1, 1);
}

/* The answers are those of std::regex_match() for ".*_PATTERN_.*" and "_NAME_". */
static void a_pattern_covers_whole_fields_of_a_name(void)
{
    static const struct {
        const char *name, *pattern;
        bool finds;
    } rows[] = {
        {"own9-tick", "own9-.*", true},
        {"own9-tick", "own\\d-tick", true},
        {"own9-tick", "(x|own9-tick)", true},
        {"own9-tick", "(?:x|own)[\\d\\-]+?\\w{4}", true},
        {"own9-tick", "own9", false},
        {"own9-tick", "tick", false},
        {"own9-tick", "^own9-tick$", false},
        {"own9-tick", "x|own9-tick", false},
        {"own9-tick", "own\\D-tick", false},
        {"own9-tick", "own9-tickx+?", false},
        {"a_b", "a", true},
        {"a_b", "b", true},
        {"a_b", "a.b", true},
        {"a<]", "a\\<[\\]]", true},
    };
    ffrt_queue_t queue = serial_queue();
    occupy(queue, &hold);
    for (size_t i = 0; i < COUNT(rows); i++) {
        submit_named(queue, &task, rows[i].name);
        submit_named(queue, &other, "bystander");
        submit_named(queue, &task, rows[i].name);
        if (ffrt_queue_has_task(queue, rows[i].pattern) != rows[i].finds)
            give_up("wrong answer for %s", rows[i].pattern);
        assert_int_equal(ffrt_queue_cancel_by_name(queue, rows[i].pattern), !rows[i].finds);
        assert_int_equal(ffrt_queue_get_task_cnt(queue), rows[i].finds ? 1 : 3);
        ffrt_queue_cancel_all(queue);
    }
    gate_open(&hold.release);
    finish(queue);
}

static void m3_destroy_during_the_second_of_five_tasks_cancels_the_rest(void)
{
    static struct hold second;
    task = (struct probe){.on_destroy = open_gate, .arg = &second.release};
    ffrt_queue_t queue = serial_queue();
    occupy(queue, &hold);
    ffrt_queue_submit_f(queue, hold_blocked, &second, NULL);
    for (int i = 0; i < 3; i++)
        ffrt_queue_submit(queue, function_for(&task), NULL);
    gate_open(&hold.release);
    gate_wait(&second.started);
    ffrt_queue_destroy(queue);
    assert_calls(&task, 0, 3);
}

static void m8_only_the_tasks_name_counts_and_it_always_finds_itself(void)
{
    ffrt_queue_t queue = serial_queue();
    occupy(queue, &hold);
    submit_named(queue, &other, "a_b");
    submit_named(queue, &task, "f(");
    ffrt_task_attr_t distant = delayed(HOUR_US);
    ffrt_task_attr_set_name(&distant, "f(");
    ffrt_queue_submit(queue, function_for(&task), &distant);

    static const char *const strangers[] = {"A_B", "serial", "sq", "\\d+", "g(", "[", "\\"};
    for (size_t i = 0; i < COUNT(strangers); i++) {
        assert_false(ffrt_queue_has_task(queue, strangers[i]));
        assert_int_equal(ffrt_queue_cancel_by_name(queue, strangers[i]), 1);
    }
    assert_false(ffrt_queue_has_task(queue, NULL));
    assert_int_equal(ffrt_queue_cancel_by_name(queue, NULL), -1);

    assert_true(ffrt_queue_has_task(queue, "f("));
    assert_int_equal(ffrt_queue_cancel_by_name(queue, "f("), 0);
    assert_calls(&task, 0, 2);
    assert_false(ffrt_queue_has_task(queue, "f("));
    gate_open(&hold.release);
    finish(queue);
    assert_calls(&other, 1, 1);
}

static void long_names_that_differ_only_at_the_end_stay_apart(void)
{
    static const size_t lengths[] = {79, 80, 255, 256, 4999};
    for (unsigned i = 0; i < COUNT(lengths); i++) {
        ffrt_queue_t queue = serial_queue();
        struct hold first = {0};
        occupy(queue, &first);
        char name[5000] = "";
        memset(name, 'n', lengths[i]);
        submit_named(queue, &other, name);
        name[lengths[i] - 1] = 'x';
        assert_false(ffrt_queue_has_task(queue, name));
        submit_named(queue, &task, name);
        assert_true(ffrt_queue_has_task(queue, name));
        assert_int_equal(ffrt_queue_cancel_by_name(queue, name), 0);
        gate_open(&first.release);
        finish(queue);
        assert_calls(&task, 0, i + 1);
        assert_calls(&other, i + 1, i + 1);
    }
}

static void hold_and_dawdle(void *unused)
{
    hold_blocked(&hold);
    dawdle(unused);
}

/* The running task can end only once the last waiting one has been dropped. */
static void expect_to_drop_waiting_and_await_running(ffrt_queue_t queue, void (*end)(ffrt_queue_t))
{
    static struct probe running = {.on_exec = hold_and_dawdle};
    ffrt_queue_submit(queue, function_for(&running), NULL);
    ffrt_task_attr_t distant = delayed(HOUR_US);
    ffrt_task_handle_t handle = ffrt_queue_submit_h(queue, function_for(&other), &distant);
    task.on_destroy = release_hold;
    ffrt_queue_submit(queue, function_for(&task), NULL);

    end(queue);
    assert_calls(&running, 1, 1);
    assert_calls(&task, 0, 1);
    assert_calls(&other, 0, 1);
    assert_int_equal(ffrt_queue_cancel(handle), 1);
    wait_and_destroy(handle);
}

static void destroy_drops_waiting_tasks_and_waits_for_running_ones(void)
{
    expect_to_drop_waiting_and_await_running(serial_queue(), ffrt_queue_destroy);
}

static void cancel_and_wait_drops_waiting_tasks_and_waits_for_running_ones(void)
{
    ffrt_queue_t queue = concurrent_queue(1);
    expect_to_drop_waiting_and_await_running(queue, ffrt_queue_cancel_and_wait);
    ffrt_queue_destroy(queue);
}

static void a_task_that_found_a_free_slot_survives_an_immediate_destroy(void)
{
    for (unsigned round = 1; round <= 200; round++) {
        ffrt_queue_t queue = concurrent_queue(2);
        ffrt_queue_submit(queue, function_for(&task), NULL);
        ffrt_queue_submit(queue, function_for(&task), NULL);
        ffrt_queue_destroy(queue);
        assert_calls(&task, 2 * round, 2 * round);
    }
}

static void submit_other_and_destroy(void *queue)
{
    submit_other(queue);
    ffrt_queue_destroy(queue);
}

static void m2_a_task_can_destroy_its_own_queue(void)
{
    ffrt_queue_t queue = serial_queue();
    task = (struct probe){.on_exec = submit_other_and_destroy, .arg = queue};
    wait_and_destroy(ffrt_queue_submit_h(queue, function_for(&task), NULL));
    assert_calls(&task, 1, 1);
    assert_calls(&other, 0, 1);
}

static void cancel_and_wait_from_a_task_of_the_queue_returns(void)
{
    ffrt_queue_t queue = serial_queue();
    capture_begin();
    wait_and_destroy(ffrt_queue_submit_h_f(queue, ffrt_queue_cancel_and_wait, queue, NULL));
    assert_contains(capture_end(), "ffrt_queue_cancel_and_wait did not wait");
    ffrt_queue_destroy(queue);
}

static void m5_a_task_for_a_closed_queue_is_cancelled(void)
{
    ffrt_queue_t queue = serial_queue();
    ffrt_queue_cancel_and_wait(queue);
    capture_begin();
    ffrt_queue_submit(queue, function_for(&task), NULL);
    ffrt_task_handle_t handle = ffrt_queue_submit_h(queue, function_for(&task), NULL);
    assert_contains(capture_end(), "\"serial\": the queue is closed");
    assert_calls(&task, 0, 2);
    assert_int_equal(ffrt_queue_cancel(handle), 1);
    wait_and_destroy(handle);
    ffrt_queue_destroy(queue);
}

static void m5_a_task_for_a_null_queue_is_cancelled(void)
{
    capture_begin();
    ffrt_queue_submit(NULL, function_for(&task), NULL);
    ffrt_task_handle_t handle = ffrt_queue_submit_head_h(NULL, function_for(&task), NULL);
    assert_contains(capture_end(), "the queue is NULL");
    assert_null(handle);
    assert_calls(&task, 0, 2);
}

static void under_racing_cancels_each_task_runs_or_its_cancel_wins(void)
{
    enum {
        TASKS = 5000,
    };
    static struct probe probes[TASKS];
    static ffrt_task_handle_t handles[TASKS];
    static unsigned wins[TASKS];
    struct rng rng = rng_seeded();
    ffrt_queue_t queues[] = {serial_queue(), concurrent_queue(3)};

    for (unsigned i = 0; i < TASKS; i++) {
        ffrt_task_attr_t attr = ranked((ffrt_queue_priority_t)rng_below(&rng, 4));
        if (rng_one_in(&rng, 4))
            ffrt_task_attr_set_delay(&attr, rng_below(&rng, 200));
        handles[i] = (rng_one_in(&rng, 8) ? ffrt_queue_submit_head_h : ffrt_queue_submit_h)(
            queues[rng_below(&rng, 2)], function_for(&probes[i]), &attr);
        unsigned recent = i - rng_below(&rng, i < 8 ? i + 1 : 8);
        if (rng_one_in(&rng, 20))
            ffrt_queue_wait(handles[recent]);
        else
            wins[recent] += ffrt_queue_cancel(handles[recent]) == 0;
    }
    for (unsigned i = 0; i < TASKS; i++) {
        wait_and_destroy(handles[i]);
        assert_calls(&probes[i], 1 - wins[i], 1);
    }
    ffrt_queue_destroy(queues[0]);
    ffrt_queue_destroy(queues[1]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        isolated_test(cancel_wins_once_and_destroys_before_it_returns),
        isolated_test(m10_the_waiters_of_a_cancelled_task_wake_after_its_destroy),
        isolated_test(a_dropped_plain_argument_is_not_taken_for_a_header),
        isolated_test(m3_tasks_behind_a_running_one_are_counted_and_cancelled),
        isolated_test(m2_a_destroy_function_may_submit_during_cancel_all),
        isolated_test(a_pattern_covers_whole_fields_of_a_name),
        isolated_test(m3_destroy_during_the_second_of_five_tasks_cancels_the_rest),
        isolated_test(m8_only_the_tasks_name_counts_and_it_always_finds_itself),
        isolated_test(long_names_that_differ_only_at_the_end_stay_apart),
        isolated_test(destroy_drops_waiting_tasks_and_waits_for_running_ones),
        isolated_test(cancel_and_wait_drops_waiting_tasks_and_waits_for_running_ones),
        isolated_test(a_task_that_found_a_free_slot_survives_an_immediate_destroy),
        isolated_test(m2_a_task_can_destroy_its_own_queue),
        isolated_test(cancel_and_wait_from_a_task_of_the_queue_returns),
        isolated_test(m5_a_task_for_a_closed_queue_is_cancelled),
        isolated_test(m5_a_task_for_a_null_queue_is_cancelled),
        isolated_test(under_racing_cancels_each_task_runs_or_its_cancel_wins),
    };
    return RUN_TESTS(tests);
}
