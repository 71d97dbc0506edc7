/* handles.c - references, ids and waits. */
#include "fixture.h"

#include <limits.h>

static struct hold hold;

static void null_handles_and_queues_have_their_own_results(void)
{
    assert_int_equal(ffrt_task_handle_inc_ref(NULL), UINT_MAX);
    assert_int_equal(ffrt_task_handle_dec_ref(NULL), UINT_MAX);
    assert_int_equal(ffrt_task_handle_get_id(NULL), 0);
    assert_int_equal(ffrt_queue_cancel(NULL), -1);
    assert_int_equal(ffrt_queue_get_task_cnt(NULL), 0);
    assert_int_equal(ffrt_queue_cancel_by_name(NULL, "name"), -1);
    assert_false(ffrt_queue_has_task(NULL, "name"));
    assert_false(ffrt_queue_is_idle(NULL));

    capture_begin();
    ffrt_task_handle_destroy(NULL);
    ffrt_queue_wait(NULL);
    ffrt_queue_cancel_all(NULL);
    ffrt_queue_cancel_and_wait(NULL);
    ffrt_queue_destroy(NULL);
    assert_string_equal(capture_end(), "");
}

static void a_null_header_is_no_task_and_a_null_function_an_empty_one(void)
{
    ffrt_queue_t queue = serial_queue();
    occupy(queue, &hold);
    ffrt_queue_submit(queue, NULL, NULL);
    ffrt_queue_submit_head(queue, NULL, NULL);
    assert_null(ffrt_queue_submit_h(queue, NULL, NULL));
    assert_null(ffrt_queue_submit_head_h(queue, NULL, NULL));
    assert_int_equal(ffrt_queue_get_task_cnt(queue), 0);

    ffrt_queue_submit_f(queue, NULL, NULL, NULL);
    ffrt_task_handle_t handle = ffrt_queue_submit_h_f(queue, NULL, NULL, NULL);
    assert_int_equal(ffrt_queue_get_task_cnt(queue), 2);
    gate_open(&hold.release);
    wait_and_destroy(handle);
    ffrt_queue_destroy(queue);
}

static void an_unfinished_task_holds_one_reference(void)
{
    ffrt_queue_t queue = serial_queue();
    ffrt_task_handle_t handle = ffrt_queue_submit_h_f(queue, hold_blocked, &hold, NULL);
    assert_int_equal(ffrt_task_handle_inc_ref(handle), 2);
    assert_int_equal(ffrt_task_handle_dec_ref(handle), 3);
    gate_open(&hold.release);
    ffrt_queue_destroy(queue);
    assert_int_equal(ffrt_task_handle_inc_ref(handle), 1);
    ffrt_task_handle_destroy(handle);
    assert_int_equal(ffrt_task_handle_dec_ref(handle), 1);
}

static void destroying_a_handle_neither_cancels_nor_waits(void)
{
    static struct probe task;
    ffrt_queue_t queue = serial_queue();
    occupy(queue, &hold);
    ffrt_task_handle_destroy(ffrt_queue_submit_h(queue, function_for(&task), NULL));
    assert_calls(&task, 0, 0);
    gate_open(&hold.release);
    finish(queue);
    assert_calls(&task, 1, 1);
}

static void m4_a_handle_outlives_its_queue(void)
{
    static struct probe task;
    ffrt_queue_t queue = serial_queue();
    ffrt_task_handle_t handle = ffrt_queue_submit_h(queue, function_for(&task), NULL);
    uint64_t id = ffrt_task_handle_get_id(handle);
    ffrt_queue_destroy(queue);
    ffrt_queue_wait(handle);
    ffrt_queue_wait(handle);
    assert_int_equal(ffrt_queue_cancel(handle), 1);
    assert_int_equal(ffrt_task_handle_get_id(handle), id);
    ffrt_task_handle_destroy(handle);
    assert_calls(&task, 1, 1);
}

static void note_task_id(void *seen)
{
    hold_blocked(&hold);
    *(uint64_t *)seen = ffrt_this_task_get_id();
}

static void m13_overlapping_tasks_each_see_their_own_rising_id(void)
{
    uint64_t seen[3] = {0};
    ffrt_task_handle_t handles[COUNT(seen)];
    ffrt_queue_t queue = concurrent_queue(COUNT(seen));
    for (size_t i = 0; i < COUNT(seen); i++)
        handles[i] = ffrt_queue_submit_h_f(queue, note_task_id, &seen[i], NULL);
    gate_wait_count(&hold.started, COUNT(seen));
    assert_int_equal(ffrt_this_task_get_id(), 0);
    gate_open(&hold.release);
    ffrt_queue_destroy(queue);

    for (size_t i = 0; i < COUNT(seen); i++) {
        assert_int_equal(seen[i], ffrt_task_handle_get_id(handles[i]));
        assert_true(seen[i] > (i ? seen[i - 1] : 0));
        ffrt_task_handle_destroy(handles[i]);
    }
}

static void note_queue_id(void *seen)
{
    *(int64_t *)seen = ffrt_this_queue_get_id();
}

static void queues_are_numbered_from_one_in_order_of_creation(void)
{
    for (int64_t expected = 1; expected <= 3; expected++) {
        int64_t seen = 0;
        ffrt_queue_t queue = expected % 2 ? serial_queue() : concurrent_queue(2);
        ffrt_queue_submit_f(queue, note_queue_id, &seen, NULL);
        ffrt_queue_destroy(queue);
        assert_int_equal(seen, expected);
    }
    assert_int_equal(ffrt_this_queue_get_id(), -1);
}

static struct probe later;

static void wait_for_a_later_task(void *queue)
{
    wait_and_destroy(ffrt_queue_submit_h(queue, function_for(&later), NULL));
}

static void a_task_can_wait_for_another_of_its_concurrent_queue(void)
{
    ffrt_queue_t queue = concurrent_queue(2);
    wait_and_destroy(ffrt_queue_submit_h_f(queue, wait_for_a_later_task, queue, NULL));
    assert_calls(&later, 1, 1);
    ffrt_queue_destroy(queue);
}

static void a_wait_that_could_never_end_is_logged_and_returns(void)
{
    ffrt_queue_t queue = serial_queue();
    capture_begin();
    wait_and_destroy(ffrt_queue_submit_h_f(queue, wait_for_a_later_task, queue, NULL));
    assert_contains(capture_end(), "ffrt_queue_wait did not wait");
    finish(queue);
    assert_calls(&later, 1, 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        isolated_test(null_handles_and_queues_have_their_own_results),
        isolated_test(a_null_header_is_no_task_and_a_null_function_an_empty_one),
        isolated_test(an_unfinished_task_holds_one_reference),
        isolated_test(destroying_a_handle_neither_cancels_nor_waits),
        isolated_test(m4_a_handle_outlives_its_queue),
        isolated_test(m13_overlapping_tasks_each_see_their_own_rising_id),
        isolated_test(queues_are_numbered_from_one_in_order_of_creation),
        isolated_test(a_task_can_wait_for_another_of_its_concurrent_queue),
        isolated_test(a_wait_that_could_never_end_is_logged_and_returns),
    };
    return RUN_TESTS(tests);
}
