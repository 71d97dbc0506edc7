/* general.c - general tasks: submitting, waiting for children, classes and skipping. */
#include "fixture.h"

#include <pthread.h>
#include <ringq/ringq.h>
#include <stdlib.h>
#include <unistd.h>

static struct hold hold;

static void a_null_header_is_no_task_and_a_null_function_an_empty_one(void)
{
    capture_begin();
    ffrt_wait();
    ffrt_wait_deps(NULL);
    ffrt_wait_deps(&(ffrt_deps_t){0, NULL});
    ffrt_submit_base(NULL, NULL, NULL, NULL);
    ffrt_task_handle_t none = ffrt_submit_h_base(NULL, NULL, NULL, NULL);
    ffrt_submit_f(NULL, NULL, NULL, NULL, NULL);
    wait_and_destroy(ffrt_submit_h_f(NULL, NULL, NULL, NULL, NULL));
    ffrt_wait();
    assert_string_equal(capture_end(), "");
    assert_null(none);
}

static void note_own_id(void *id)
{
    *(uint64_t *)id = ffrt_this_task_get_id();
    assert_int_equal(ffrt_this_queue_get_id(), -1);
    hold_blocked(&hold);
}

static void m4_a_handle_is_counted_numbered_and_awaited_as_a_queue_tasks_is(void)
{
    uint64_t id = 0;
    ffrt_task_handle_t handle = ffrt_submit_h_f(note_own_id, &id, NULL, NULL, NULL);
    assert_int_equal(ffrt_task_handle_inc_ref(handle), 2);
    assert_int_equal(ffrt_queue_cancel(handle), 1);
    gate_open(&hold.release);
    ffrt_queue_wait(handle);
    assert_true(id > 0);
    assert_int_equal(id, ffrt_task_handle_get_id(handle));
    assert_int_equal(ffrt_task_handle_dec_ref(handle), 2);
    assert_int_equal(ffrt_task_handle_dec_ref(handle), 1);
}

static void assert_destroyed(void *probe)
{
    assert_calls((struct probe *)probe, 1, 1);
}

static void destroy_runs_before_dependents_and_waiters_are_released(void)
{
    static struct probe task = {.on_destroy = dawdle};
    ffrt_task_handle_t handle =
        ffrt_submit_h_base(function_for(&task), NULL, DEPS(KEY(&task)), NULL);
    ffrt_submit_f(assert_destroyed, &task, DEPS(KEY(&task)), NULL, NULL);
    ffrt_submit_f(assert_destroyed, &task, DEPS(TASK(handle)), NULL, NULL);
    ffrt_queue_wait(handle);
    assert_destroyed(&task);
    ffrt_wait();
    ffrt_task_handle_destroy(handle);
}

static void leave_a_child(void *unused)
{
    (void)unused;
    ffrt_submit_f(hold_blocked, &hold, NULL, NULL, NULL);
}

static void *leave_a_child_of_a_thread(void *unused)
{
    leave_a_child(unused);
    return NULL;
}

static void wait_for_own_children_only(void *queue)
{
    struct probe late = {0};
    pthread_t other;
    pthread_create(&other, NULL, leave_a_child_of_a_thread, NULL);
    pthread_join(other, NULL);
    ffrt_queue_submit_f(queue, hold_blocked, &hold, NULL);
    ffrt_submit_f(leave_a_child, NULL, NULL, NULL, NULL);
    ffrt_task_attr_t attr = delayed(20 * MS_US);
    uint64_t start = now_ns();
    ffrt_submit_base(function_for(&late), NULL, NULL, &attr);
    ffrt_wait();
    assert_calls(&late, 1, 1);
    assert_true(now_ns() - start >= 20 * MS_NS);
}

static void wait_is_for_direct_children_delayed_ones_included(void)
{
    ffrt_queue_t queue = concurrent_queue(2);
    wait_for_own_children_only(queue);
    ffrt_submit_f(wait_for_own_children_only, queue, NULL, NULL, NULL);
    ffrt_wait();
    gate_wait_count(&hold.started, 6);
    gate_open(&hold.release);
    ffrt_queue_destroy(queue);
}

static void fibonacci(void *number)
{
    int *n = number, a = *n - 1, b = *n - 2;
    if (*n < 2)
        return;
    ffrt_submit_f(fibonacci, &a, NULL, NULL, NULL);
    ffrt_submit_f(fibonacci, &b, NULL, NULL, NULL);
    ffrt_wait();
    *n = a + b;
}

static void nested_waits_finish(void)
{
    int n = 18;
    fibonacci(&n);
    assert_int_equal(n, 2584);
}

static void wait_for_a_sleeping_child(void *started)
{
    struct probe child = {0};
    ffrt_task_attr_t attr = delayed(MS_US);
    gate_open(started);
    do {
        ffrt_submit_base(function_for(&child), NULL, NULL, &attr);
        ffrt_wait();
    } while (!gate_is_open(&hold.release));
}

static void m9_waiting_queue_tasks_and_general_tasks_hold_no_threads(void)
{
    static struct gate started;
    assert_int_equal(rq_configure(&(rq_config){.cpus = 2}), 0);
    ffrt_queue_t queue = concurrent_queue(50);
    for (int i = 0; i < 50; i++) {
        ffrt_queue_submit_f(queue, wait_for_a_sleeping_child, &started, NULL);
        ffrt_submit_f(wait_for_a_sleeping_child, &started, NULL, NULL, NULL);
    }
    gate_wait_count(&started, 100);
    assert_true(threads_named("rq-default").count < 50);
    gate_open(&hold.release);
    ffrt_queue_destroy(queue);
    ffrt_wait();
}

static void note_class(void *qos)
{
    *(ffrt_qos_t *)qos = ffrt_this_task_get_qos();
}

static ffrt_qos_t class_of_child(const ffrt_task_attr_t *attr)
{
    ffrt_qos_t seen = -2;
    ffrt_submit_f(note_class, &seen, NULL, NULL, attr);
    ffrt_wait();
    return seen;
}

static void check_childrens_classes(void *own)
{
    ffrt_task_attr_t attr = classed(ffrt_qos_inherit);
    assert_int_equal(class_of_child(&attr), *(ffrt_qos_t *)own);
    assert_int_equal(class_of_child(NULL), ffrt_qos_default);
    for (ffrt_qos_t qos = 0; qos <= ffrt_qos_max; qos++) {
        attr = classed(qos);
        assert_int_equal(class_of_child(&attr), qos);
    }
}

static void a_task_has_its_attributes_class_and_only_inherit_takes_the_parents(void)
{
    ffrt_qos_t usual = ffrt_qos_default, high = ffrt_qos_user_initiated;
    ffrt_task_attr_t attr = classed(high);
    check_childrens_classes(&usual);
    ffrt_submit_f(check_childrens_classes, &high, NULL, NULL, &attr);
    ffrt_wait();
}

static void change_class(void *unused)
{
    (void)unused;
    assert_int_equal(ffrt_this_task_update_qos(ffrt_qos_user_initiated), 0);
    assert_contains(thread_name(gettid()).text, "rq-user");
    assert_int_equal(ffrt_this_task_update_qos(ffrt_qos_inherit), 0);
    assert_int_equal(ffrt_this_task_get_qos(), ffrt_qos_user_initiated);
    assert_int_equal(ffrt_this_task_update_qos(99), 0);
    assert_int_equal(ffrt_this_task_get_qos(), ffrt_qos_default);
}

static void fail_to_change_class(void *unused)
{
    (void)unused;
    assert_int_equal(ffrt_this_task_update_qos(ffrt_qos_utility), 1);
    assert_int_equal(ffrt_this_task_update_qos(ffrt_qos_inherit), 1);
    assert_int_equal(ffrt_this_task_get_qos(), ffrt_qos_default);
}

static void only_a_general_task_can_change_its_class(void)
{
    ffrt_queue_t queue = serial_queue();
    ffrt_submit_f(change_class, NULL, NULL, NULL, NULL);
    ffrt_queue_submit_f(queue, fail_to_change_class, NULL, NULL);
    fail_to_change_class(NULL);
    ffrt_wait();
    finish(queue);
}

static void a_skipped_task_keeps_its_place_and_is_only_destroyed(void)
{
    static struct probe skipped, after;
    ffrt_task_handle_t first = ffrt_submit_h_f(hold_blocked, &hold, NULL, DEPS(KEY(&hold)), NULL);
    ffrt_task_handle_t second =
        ffrt_submit_h_base(function_for(&skipped), DEPS(TASK(first)), NULL, NULL);
    ffrt_task_handle_t plain =
        ffrt_submit_h_f(open_gate, &skipped.ran, DEPS(KEY(&hold)), NULL, NULL);
    ffrt_submit_base(function_for(&after), DEPS(TASK(second)), NULL, NULL);
    gate_wait(&hold.started);
    assert_int_equal(ffrt_skip(first), -1);
    assert_int_equal(ffrt_skip(second), 0);
    assert_int_equal(ffrt_skip(second), -1);
    assert_int_equal(ffrt_skip(plain), 0);
    dawdle(NULL);
    assert_calls(&skipped, 0, 0);
    assert_calls(&after, 0, 0);
    gate_open(&hold.release);
    ffrt_wait();
    assert_calls(&skipped, 0, 1);
    assert_calls(&after, 1, 1);
    assert_int_equal(ffrt_skip(first), -1);
    wait_and_destroy(first);
    wait_and_destroy(second);
    wait_and_destroy(plain);
}

static void skip_refuses_null_and_a_queue_task(void)
{
    ffrt_queue_t queue = serial_queue();
    ffrt_task_attr_t attr = delayed(HOUR_US);
    ffrt_task_handle_t handle = ffrt_queue_submit_h_f(queue, NULL, NULL, &attr);
    assert_int_equal(ffrt_skip(NULL), EINVAL);
    assert_int_equal(ffrt_skip(handle), -1);
    ffrt_queue_destroy(queue);
    ffrt_task_handle_destroy(handle);
}

static void a_task_that_ringq_refuses_is_logged_and_destroyed(void)
{
    static struct probe task;
    setenv("RINGQ_BACKEND", "nonsense", 1);
    capture_begin();
    ffrt_submit_base(function_for(&task), NULL, NULL, NULL);
    ffrt_task_handle_t handle =
        ffrt_submit_h_base(function_for(&task), DEPS(KEY(NULL)), NULL, NULL);
    ffrt_wait();
    assert_contains(capture_end(), "RINGQ_BACKEND");
    assert_null(handle);
    assert_calls(&task, 0, 2);
}

static void neither_the_watchdog_nor_a_timeout_reports_a_general_task(void)
{
    static struct probe callback;
    ffrt_task_attr_t attr = named("late and long");
    ffrt_task_attr_set_timeout(&attr, 100 * MS_US);
    ffrt_task_attr_set_timeout_callback(&attr, function_for(&callback));
    rq_watchdog_set_limit(RQ_MS(10));
    capture_begin();
    ffrt_submit_f(hold_blocked, &hold, NULL, DEPS(KEY(&hold)), NULL);
    ffrt_submit_f(dawdle, NULL, DEPS(KEY(&hold)), NULL, &attr);
    ffrt_task_attr_destroy(&attr);
    sleep_ms(130);
    gate_open(&hold.release);
    ffrt_wait();
    assert_string_equal(capture_end(), "");
    assert_calls(&callback, 0, 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        isolated_test(a_null_header_is_no_task_and_a_null_function_an_empty_one),
        isolated_test(m4_a_handle_is_counted_numbered_and_awaited_as_a_queue_tasks_is),
        isolated_test(destroy_runs_before_dependents_and_waiters_are_released),
        isolated_test(wait_is_for_direct_children_delayed_ones_included),
        isolated_test(nested_waits_finish),
        isolated_test(m9_waiting_queue_tasks_and_general_tasks_hold_no_threads),
        isolated_test(a_task_has_its_attributes_class_and_only_inherit_takes_the_parents),
        isolated_test(only_a_general_task_can_change_its_class),
        isolated_test(a_skipped_task_keeps_its_place_and_is_only_destroyed),
        isolated_test(skip_refuses_null_and_a_queue_task),
        isolated_test(a_task_that_ringq_refuses_is_logged_and_destroyed),
        isolated_test(neither_the_watchdog_nor_a_timeout_reports_a_general_task),
    };
    return RUN_TESTS(tests);
}
