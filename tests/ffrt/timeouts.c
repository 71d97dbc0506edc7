/* timeouts.c - a queue's limit on running, a task's limit on waiting, and the process watchdog. */
#include "fixture.h"

#include <ringq/ringq.h>
#include <string.h>

enum {
    QUEUE_TIMEOUT_MS = 20,
    TASK_TIMEOUT_MS = 100, /* the least there is */
};

static struct hold hold;
static struct probe callback, task;

static ffrt_queue_t queue_with_timeout(ffrt_queue_type_t type, uint64_t timeout_us)
{
    ffrt_queue_attr_t attr;
    ffrt_queue_attr_init(&attr);
    ffrt_queue_attr_set_max_concurrency(&attr, 2);
    if (timeout_us)
        ffrt_queue_attr_set_timeout(&attr, timeout_us);
    ffrt_queue_attr_set_callback(&attr, function_for(&callback));
    ffrt_queue_t queue = ffrt_queue_create(type, "timed", &attr);
    ffrt_queue_attr_destroy(&attr);
    return queue;
}

static ffrt_task_handle_t submit_with_timeout(ffrt_queue_t queue, uint64_t delay_us,
                                              uint64_t timeout_us)
{
    ffrt_task_attr_t attr = delayed(delay_us);
    if (timeout_us)
        ffrt_task_attr_set_timeout(&attr, timeout_us);
    ffrt_task_attr_set_timeout_callback(&attr, function_for(&callback));
    ffrt_task_handle_t handle = ffrt_queue_submit_h(queue, function_for(&task), &attr);
    ffrt_task_attr_destroy(&attr);
    return handle;
}

static void the_queue_callback_runs_once_for_each_overrunning_task(void)
{
    ffrt_queue_t queue = queue_with_timeout(ffrt_queue_concurrent, QUEUE_TIMEOUT_MS * MS_US);
    uint64_t submitted = now_ns();
    occupy(queue, &hold);
    occupy(queue, &hold);
    gate_wait(&callback.ran);
    assert_true(now_ns() - submitted >= QUEUE_TIMEOUT_MS * MS_NS);
    gate_wait_count(&callback.ran, 2);
    sleep_ms(3 * QUEUE_TIMEOUT_MS);
    assert_calls(&callback, 2, 0);
    gate_open(&hold.release);
    ffrt_queue_destroy(queue);
    assert_calls(&callback, 2, 1);
}

static void the_queue_timeout_counts_from_the_start_and_not_the_submit(void)
{
    ffrt_queue_t queue = queue_with_timeout(ffrt_queue_serial, QUEUE_TIMEOUT_MS * MS_US);
    ffrt_task_attr_t attr = delayed(3 * MS_US * QUEUE_TIMEOUT_MS);
    uint64_t submitted = now_ns();
    ffrt_queue_submit_f(queue, hold_blocked, &hold, &attr);
    gate_wait(&callback.ran);
    assert_true(now_ns() - submitted >= 4 * MS_NS * QUEUE_TIMEOUT_MS);
    gate_open(&hold.release);
    ffrt_queue_destroy(queue);
}

static void a_queue_timeout_needs_both_settings(void)
{
    ffrt_queue_attr_t attr;
    ffrt_queue_attr_init(&attr);
    ffrt_queue_attr_set_timeout(&attr, MS_US);
    ffrt_queue_t no_callback = ffrt_queue_create(ffrt_queue_serial, "silent", &attr);
    ffrt_queue_t no_timeout = queue_with_timeout(ffrt_queue_serial, 0);
    capture_begin();
    occupy(no_callback, &hold);
    occupy(no_timeout, &hold);
    sleep_ms(50);
    gate_open(&hold.release);
    ffrt_queue_destroy(no_callback);
    ffrt_queue_destroy(no_timeout);
    assert_string_equal(capture_end(), "");
    assert_calls(&callback, 0, 1);
}

static void release_and_dawdle(void *unused)
{
    (void)unused;
    gate_open(&hold.release);
    sleep_ms(50);
}

static void m10_destroy_waits_for_the_queue_callback(void)
{
    callback.on_exec = release_and_dawdle;
    ffrt_queue_t queue = queue_with_timeout(ffrt_queue_serial, MS_US);
    occupy(queue, &hold);
    gate_wait(&hold.release);
    ffrt_queue_destroy(queue);
    assert_calls(&callback, 1, 1);
}

static void destroy_and_release(void *queue)
{
    ffrt_queue_destroy(queue);
    gate_open(&hold.release);
}

static void the_queue_callback_can_destroy_its_queue(void)
{
    ffrt_queue_t queue = queue_with_timeout(ffrt_queue_serial, MS_US);
    callback = (struct probe){.on_exec = destroy_and_release, .arg = queue};
    occupy(queue, &hold);
    gate_wait(&callback.destroyed);
    assert_calls(&callback, 1, 1);
}

static void expect_no_queue(void *unused)
{
    (void)unused;
    assert_int_equal(ffrt_this_queue_get_id(), -1);
}

static void a_task_that_is_late_to_start_is_reported_once_and_still_runs(void)
{
    ffrt_queue_t queue = serial_queue();
    occupy(queue, &hold);
    callback.on_exec = expect_no_queue;
    uint64_t submitted = now_ns();
    ffrt_task_handle_t handle = submit_with_timeout(queue, 50 * MS_US, TASK_TIMEOUT_MS * MS_US);
    gate_wait(&callback.ran);
    assert_true(now_ns() - submitted >= (50 + TASK_TIMEOUT_MS) * MS_NS);
    assert_int_equal(ffrt_queue_get_task_cnt(queue), 1);
    gate_open(&hold.release);
    wait_and_destroy(handle);
    ffrt_queue_destroy(queue);
    assert_calls(&task, 1, 1);
    assert_calls(&callback, 1, 1);
}

static void a_task_that_starts_in_time_gives_up_its_callback(void)
{
    ffrt_queue_t queue = serial_queue();
    task = (struct probe){.on_exec = hold_blocked, .arg = &hold};
    ffrt_task_handle_t handle = submit_with_timeout(queue, 0, UINT64_MAX);
    gate_wait(&hold.started);
    assert_calls(&callback, 0, 1); /* so however long it runs, nothing can fire */
    gate_open(&hold.release);
    wait_and_destroy(handle);
    ffrt_queue_destroy(queue);
}

static void a_task_that_is_dropped_in_time_gives_up_its_callback(void)
{
    ffrt_queue_t queue = serial_queue();
    ffrt_task_handle_t handle = submit_with_timeout(queue, UINT64_MAX, UINT64_MAX);
    assert_int_equal(ffrt_queue_cancel(handle), 0);
    assert_calls(&callback, 0, 1);
    assert_calls(&task, 0, 1);
    ffrt_task_handle_destroy(handle);

    ffrt_task_handle_destroy(submit_with_timeout(queue, HOUR_US, HOUR_US));
    ffrt_queue_destroy(queue);
    assert_calls(&callback, 0, 2);
    assert_calls(&task, 0, 2);
    assert_int_equal(rq_stop(patiently()), 0); /* the face has kept no queue of its own */
}

static void a_refused_task_gives_up_its_callback(void)
{
    ffrt_queue_t queue = serial_queue();
    ffrt_queue_cancel_and_wait(queue);
    capture_begin();
    ffrt_task_handle_destroy(submit_with_timeout(queue, 0, HOUR_US));
    ffrt_task_handle_destroy(submit_with_timeout(NULL, 0, HOUR_US));
    capture_end();
    assert_calls(&callback, 0, 2);
    assert_calls(&task, 0, 2);
    ffrt_queue_destroy(queue);
}

static void a_task_timeout_needs_both_settings(void)
{
    ffrt_queue_t queue = serial_queue();
    occupy(queue, &hold);
    ffrt_task_handle_destroy(submit_with_timeout(queue, 0, 0));
    ffrt_task_attr_t no_callback = named("");
    ffrt_task_attr_set_timeout(&no_callback, TASK_TIMEOUT_MS * MS_US);
    ffrt_queue_submit(queue, function_for(&task), &no_callback);
    sleep_ms(TASK_TIMEOUT_MS * 3 / 2);
    gate_open(&hold.release);
    finish(queue);
    assert_calls(&callback, 0, 1);
    assert_calls(&task, 2, 2);
}

static void tasks_made_from_one_attribute_share_its_callback(void)
{
    static struct gate ran;
    ffrt_queue_t queue = serial_queue();
    occupy(queue, &hold);
    ffrt_task_attr_t attr = named("");
    ffrt_task_attr_set_timeout(&attr, TASK_TIMEOUT_MS * MS_US);
    ffrt_task_attr_set_timeout_callback(&attr, function_for(&callback));
    for (int i = 0; i < 5; i++)
        ffrt_queue_submit_f(queue, open_gate, &ran, &attr);
    ffrt_task_attr_destroy(&attr);
    gate_wait(&callback.destroyed);
    assert_calls(&callback, 5, 1);
    gate_open(&hold.release);
    finish(queue);
    assert_int_equal(gate_count(&ran), 5);
}

static void tasks_that_start_as_they_become_late_give_up_the_callback_once(void)
{
    enum {
        TASKS = 5000
    };
    static struct gate ran;
    ffrt_queue_t queue = serial_queue();
    occupy(queue, &hold);
    callback = (struct probe){.on_exec = open_gate, .arg = &hold.release};
    ffrt_task_attr_t attr = named("");
    ffrt_task_attr_set_timeout(&attr, TASK_TIMEOUT_MS * MS_US);
    ffrt_task_attr_set_timeout_callback(&attr, function_for(&callback));
    for (int i = 0; i < TASKS; i++)
        ffrt_queue_submit_f(queue, open_gate, &ran, &attr);
    ffrt_task_attr_destroy(&attr);
    gate_wait_count(&ran, TASKS);
    rq_queue_stats stats;
    assert_int_equal(rq_queue_stats_get(queue, &stats), 0);
    ffrt_queue_destroy(queue);
    assert_calls(&callback, stats.tasks.late_starts, 1);
}

static void m10_destroy_waits_for_a_task_callback(void)
{
    callback.on_exec = release_and_dawdle;
    ffrt_queue_t queue = serial_queue();
    occupy(queue, &hold);
    wait_and_destroy(submit_with_timeout(queue, 0, TASK_TIMEOUT_MS * MS_US));
    ffrt_queue_destroy(queue);
    assert_calls(&callback, 1, 1);
}

static struct gate submit_returned;

static void cancel_release_and_destroy(void *queue)
{
    gate_wait(&submit_returned);
    ffrt_queue_cancel_all(queue);
    gate_open(&hold.release);
    ffrt_queue_destroy(queue);
}

static void a_task_callback_can_cancel_its_task_and_destroy_its_queue(void)
{
    ffrt_queue_t queue = serial_queue();
    occupy(queue, &hold);
    callback = (struct probe){.on_exec = cancel_release_and_destroy, .arg = queue};
    ffrt_task_handle_destroy(submit_with_timeout(queue, 0, TASK_TIMEOUT_MS * MS_US));
    gate_open(&submit_returned);
    gate_wait(&callback.destroyed);
    assert_calls(&callback, 1, 1);
    assert_calls(&task, 0, 1);
}

static void a_late_task_can_destroy_its_queue_while_its_callback_runs(void)
{
    static struct hold in_callback;
    ffrt_queue_t queue = serial_queue();
    occupy(queue, &hold);
    callback = (struct probe){.on_exec = hold_blocked, .arg = &in_callback};
    task = (struct probe){.on_exec = ffrt_queue_destroy, .arg = queue};
    ffrt_task_handle_t handle = submit_with_timeout(queue, 0, TASK_TIMEOUT_MS * MS_US);
    gate_wait(&in_callback.started);
    gate_open(&hold.release);
    wait_and_destroy(handle);
    gate_open(&in_callback.release);
    gate_wait(&callback.destroyed);
    assert_calls(&callback, 1, 1);
}

static struct {
    uint64_t task_id;
    char message[1024];
    struct gate count;
} reports;

static void note_report(uint64_t task_id, const char *msg, uint32_t msg_length)
{
    assert_int_equal(msg_length, strlen(msg));
    if (!gate_is_open(&reports.count) && msg_length < sizeof reports.message) {
        reports.task_id = task_id;
        memcpy(reports.message, msg, msg_length);
    }
    gate_open(&reports.count);
}

static void the_process_settings_have_defaults_and_limits(void)
{
    assert_null(ffrt_task_timeout_get_cb());
    ffrt_task_timeout_set_cb(note_report);
    ffrt_task_timeout_set_cb(NULL);
    assert_true(ffrt_task_timeout_get_cb() == note_report);

    assert_int_equal(ffrt_task_timeout_get_threshold(), 30000);
    static const uint32_t cases[][2] = {{0, 1000}, {999, 1000}, {1001, 1001}, {~0U, ~0U}};
    for (size_t i = 0; i < COUNT(cases); i++) {
        ffrt_task_timeout_set_threshold(cases[i][0]);
        assert_int_equal(ffrt_task_timeout_get_threshold(), cases[i][1]);
    }
    rq_watchdog_set_limit(RQ_FOREVER);
    assert_int_equal(ffrt_task_timeout_get_threshold(), UINT32_MAX);
}

static void m16_a_lowered_threshold_reports_a_running_task_again_and_again(void)
{
    ffrt_task_timeout_set_threshold(3600000);
    ffrt_task_timeout_set_cb(note_report);
    ffrt_queue_t queue = serial_queue();
    ffrt_task_attr_t attr = named("stuck task");
    capture_begin();
    uint64_t started = now_ns();
    ffrt_task_handle_t handle = ffrt_queue_submit_h_f(queue, hold_blocked, &hold, &attr);
    gate_wait(&hold.started);
    ffrt_task_timeout_set_threshold(1000);
    gate_wait_count(&reports.count, 2);
    uint64_t elapsed = now_ns() - started;
    gate_open(&hold.release);
    ffrt_queue_destroy(queue);

    assert_contains(capture_end(), "stuck task");
    assert_true(elapsed >= 2000 * MS_NS);
    assert_int_equal(reports.task_id, ffrt_task_handle_get_id(handle));
    assert_contains(reports.message, "stuck task");
    assert_contains(reports.message, "serial");
    assert_contains(reports.message, "default");
    ffrt_task_handle_destroy(handle);
}

static void sleep_until_reported(void *gate)
{
    while (!gate_is_open(gate))
        ffrt_usleep(MS_US);
}

static void the_queue_timeout_includes_suspension(void)
{
    ffrt_queue_t queue = queue_with_timeout(ffrt_queue_serial, QUEUE_TIMEOUT_MS * MS_US);
    ffrt_queue_submit_f(queue, sleep_until_reported, &callback.ran, NULL);
    gate_wait(&callback.ran);
    ffrt_queue_destroy(queue);
    assert_calls(&callback, 1, 1);
}

static void the_process_watchdog_reports_a_suspended_task_but_none_behind_it(void)
{
    ffrt_task_timeout_set_cb(note_report);
    rq_watchdog_set_limit(RQ_MS(QUEUE_TIMEOUT_MS));
    ffrt_queue_t queue = serial_queue();
    ffrt_task_attr_t asleep = named("asleep"), behind = named("behind");
    capture_begin();
    ffrt_queue_submit_f(queue, sleep_until_reported, &hold.release, &asleep);
    ffrt_queue_submit_f(queue, NULL, NULL, &behind);
    ffrt_task_attr_set_delay(&behind, HOUR_US);
    ffrt_queue_submit_f(queue, NULL, NULL, &behind);
    gate_wait(&reports.count);
    sleep_ms(2 * QUEUE_TIMEOUT_MS);
    ffrt_queue_cancel_all(queue);
    gate_open(&hold.release);
    ffrt_queue_destroy(queue);
    const char *log = capture_end();
    assert_contains(log, "\"asleep\"");
    assert_null(strstr(log, "\"behind\""));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        isolated_test(the_queue_callback_runs_once_for_each_overrunning_task),
        isolated_test(the_queue_timeout_counts_from_the_start_and_not_the_submit),
        isolated_test(a_queue_timeout_needs_both_settings),
        isolated_test(m10_destroy_waits_for_the_queue_callback),
        isolated_test(the_queue_callback_can_destroy_its_queue),
        isolated_test(a_task_that_is_late_to_start_is_reported_once_and_still_runs),
        isolated_test(a_task_that_starts_in_time_gives_up_its_callback),
        isolated_test(a_task_that_is_dropped_in_time_gives_up_its_callback),
        isolated_test(a_refused_task_gives_up_its_callback),
        isolated_test(a_task_timeout_needs_both_settings),
        isolated_test(tasks_made_from_one_attribute_share_its_callback),
        isolated_test(tasks_that_start_as_they_become_late_give_up_the_callback_once),
        isolated_test(m10_destroy_waits_for_a_task_callback),
        isolated_test(a_task_callback_can_cancel_its_task_and_destroy_its_queue),
        isolated_test(a_late_task_can_destroy_its_queue_while_its_callback_runs),
        isolated_test(the_process_settings_have_defaults_and_limits),
        isolated_test(m16_a_lowered_threshold_reports_a_running_task_again_and_again),
        isolated_test(the_queue_timeout_includes_suspension),
        isolated_test(the_process_watchdog_reports_a_suspended_task_but_none_behind_it),
    };
    return RUN_TESTS(tests);
}
