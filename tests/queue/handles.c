/* handles.c - following, waiting for and cancelling one task. */
#include "support/native.h"

#include <stdlib.h>
#include <unistd.h>

static void a_handle_follows_its_task_from_waiting_to_done(void)
{
    struct hold hold = {0};
    rq_queue *queue = new_queue(NULL);
    assert_ok(rq_queue_pause(queue));
    rq_task *task = submit(queue, hold_blocked, &hold, NULL);
    assert_int_equal(rq_task_state_get(task), RQ_TASK_WAITING);
    assert_returns(rq_task_wait(task, 0), -ETIMEDOUT);

    assert_ok(rq_queue_resume(queue));
    gate_wait(&hold.started);
    assert_int_equal(rq_task_state_get(task), RQ_TASK_RUNNING);
    assert_returns(rq_task_wait(task, rq_now()), -ETIMEDOUT);

    gate_open(&hold.release);
    assert_ok(rq_task_wait(task, RQ_FOREVER));
    assert_ok(rq_task_wait(task, 0));
    assert_int_equal(outcome(task), RQ_TASK_DONE);
    destroy(queue);
}

static void increment(void *number)
{
    ++*(int *)number;
}

static void a_wait_shows_the_tasks_writes(void)
{
    rq_queue *queue = QUEUE(.concurrency = 2);
    int number = 0;
    for (int i = 1; i <= 2000; i++) {
        run_on(queue, increment, &number);
        assert_int_equal(number, i);
    }
    destroy(queue);
}

static void time_out_waiting(void *task)
{
    for (uint64_t span = 1; span < RQ_MS(20); span *= 4) {
        uint64_t deadline = now_ns() + span;
        assert_returns(rq_task_wait(task, deadline), -ETIMEDOUT);
        assert_in_range(now_ns(), deadline, RQ_FOREVER);
    }
}

static void promise_4_a_wait_never_times_out_early_on_a_thread_or_in_a_task(void)
{
    rq_queue *queue = new_queue(NULL), *other = new_queue(NULL);
    rq_task *task = SUBMIT(queue, do_nothing, NULL, .delay_ns = AN_HOUR);
    time_out_waiting(task);
    run_on(other, time_out_waiting, task);
    assert_int_equal(rq_task_state_get(task), RQ_TASK_WAITING);
    rq_task_release(task);
    destroy(queue);
    destroy(other);
}

static void wait_until_done(void *task)
{
    assert_ok(rq_task_wait(task, patiently()));
}

static void any_number_of_threads_and_tasks_wait_for_one_task(void)
{
    struct hold hold = {0};
    rq_queue *queue = new_queue(NULL), *waiting_tasks = QUEUE(.concurrency = 4);
    rq_task *task = submit(queue, hold_blocked, &hold, NULL);
    struct user_thread threads[4];
    for (size_t i = 0; i < COUNT(threads); i++) {
        start_waiter(&threads[i], wait_until_done, task);
        post(waiting_tasks, wait_until_done, task);
    }
    WAIT_UNTIL(stats_of(RQ_QOS_DEFAULT).parked == 4);
    assert_returns(rq_task_wait(task, rq_after(RQ_MS(1))), -ETIMEDOUT); /* one leaves the line */

    release_and_destroy(&hold, queue);
    for (size_t i = 0; i < COUNT(threads); i++)
        join_thread(&threads[i]);
    destroy(waiting_tasks);
    rq_task_release(task);
}

static void promise_3_cancel_says_whether_it_won(void)
{
    struct hold hold = {0};
    rq_queue *queue = QUEUE(.on_drop = note_drop);
    rq_task *running = submit(queue, hold_blocked, &hold, NULL);
    gate_wait(&hold.started);
    post(queue, note_run, "a");
    rq_task *waiting = submit(queue, note_run, "x", NULL);
    rq_task *delayed = SUBMIT(queue, note_run, "y", .delay_ns = AN_HOUR);
    post(queue, note_run, "b");

    assert_returns(rq_task_cancel(running), -EBUSY);
    assert_ok(rq_task_cancel(waiting));
    assert_returns(rq_task_cancel(waiting), -EALREADY);
    assert_ok(rq_task_cancel(delayed));
    assert_string_equal(dropped(), "xy");
    assert_returns(rq_queue_count(queue), 2);
    assert_int_equal(outcome(waiting), RQ_TASK_CANCELLED);
    assert_int_equal(outcome(delayed), RQ_TASK_CANCELLED);

    gate_open(&hold.release);
    drain(queue);
    assert_returns(rq_task_cancel(running), -EALREADY);
    assert_int_equal(outcome(running), RQ_TASK_DONE);
    assert_string_equal(ran(), "ab");
    destroy(queue);
}

static void promise_3_cancel_runs_on_drop_on_the_cancelling_thread(void)
{
    int tid = 0;
    rq_queue *queue = new_queue(NULL);
    rq_task *task = SUBMIT(queue, do_nothing, &tid, .delay_ns = AN_HOUR, .on_drop = note_thread);
    assert_ok(rq_task_cancel(task));
    assert_int_equal(tid, gettid());
    rq_task_release(task);
    destroy(queue);
}

static void promise_3_cancelled_tasks_do_not_pile_up_in_memory(void)
{
    skip_under_asan("freed memory stays resident");
    skip_under_tsan("shadow memory is resident too");
    enum {
        TASKS = 400000
    }; /* kept, they would take over 25 MB */
    rq_queue *queue = new_queue(NULL);
    assert_ok(rq_queue_pause(queue));
    post(queue, do_nothing, NULL);
    size_t before = process_bytes("VmRSS");
    for (int i = 0; i < TASKS; i++) {
        rq_task *task = SUBMIT(queue, do_nothing, NULL, .delay_ns = i % 2 ? AN_HOUR : 0);
        assert_ok(rq_task_cancel(task));
        rq_task_release(task);
    }
    assert_in_range(process_bytes("VmRSS"), 0, before + (2 << 20));
    destroy(queue);
}

static void cancel(void *task)
{
    assert_ok(rq_task_cancel(task));
}

static void a_dropped_task_is_unfinished_until_its_on_drop_returns(void)
{
    struct hold hold = {0};
    rq_queue *queue = QUEUE(.on_drop = hold_blocked);
    rq_task *task = SUBMIT(queue, do_nothing, &hold, .delay_ns = AN_HOUR);
    struct user_thread canceller;
    start_thread(&canceller, cancel, task);
    gate_wait(&hold.started);
    assert_int_equal(rq_task_state_get(task), RQ_TASK_RUNNING);
    assert_returns(rq_task_wait(task, rq_after(RQ_MS(5))), -ETIMEDOUT);
    assert_returns(rq_queue_drain(queue, rq_after(RQ_MS(5))), -ETIMEDOUT);
    assert_returns(rq_task_cancel(task), -EALREADY);

    gate_open(&hold.release);
    assert_returns(rq_task_wait(task, patiently()), -ECANCELED);
    join_thread(&canceller);
    rq_task_release(task);
    destroy(queue);
}

static void destroy_queue(void *queue)
{
    destroy(queue);
}

static void a_destroy_ends_after_the_on_drop_of_a_delay_behind_another(void)
{
    struct hold hold = {0};
    struct gate gone = {0};
    rq_queue *queue = QUEUE(.on_destroyed = open_gate, .context = &gone);
    POST(queue, do_nothing, NULL, .delay_ns = AN_HOUR);
    rq_task *task =
        SUBMIT(queue, do_nothing, &hold, .delay_ns = 2 * AN_HOUR, .on_drop = hold_blocked);
    run_on(queue, do_nothing, NULL); /* so that a worker has seen both */
    struct user_thread canceller, destroyer;
    start_thread(&canceller, cancel, task);
    gate_wait(&hold.started);
    start_waiter(&destroyer, destroy_queue, queue);
    assert_false(gate_is_open(&gone));
    gate_open(&hold.release);
    gate_wait(&gone);
    join_thread(&canceller);
    join_thread(&destroyer);
    assert_int_equal(outcome(task), RQ_TASK_CANCELLED);
}

static void promise_1_a_tasks_on_drop_replaces_its_queues(void)
{
    rq_queue *queue = QUEUE(.on_drop = note_drop);
    struct gate own = {0};
    POST(queue, do_nothing, &own, .delay_ns = AN_HOUR, .on_drop = open_gate);
    POST(queue, do_nothing, "q", .delay_ns = AN_HOUR);
    assert_int_equal(outcome(SUBMIT(queue, note_run, "a", .on_drop = note_drop)), RQ_TASK_DONE);
    assert_returns(rq_queue_cancel_all(queue), 2);
    assert_int_equal(gate_count(&own), 1);
    assert_string_equal(dropped(), "q");
    destroy(queue);
}

static void drop_by_function(rq_fn fn, void *arg)
{
    note_drop(fn == note_run ? arg : "?");
}

static void promise_1_on_drop_with_fn_learns_the_tasks_function(void)
{
    rq_queue *queue = QUEUE(.on_drop_with_fn = drop_by_function);
    struct gate own = {0};
    assert_ok(rq_queue_pause(queue));
    post(queue, note_run, "a");
    assert_returns(rq_queue_cancel_all(queue), 1);
    POST(queue, do_nothing, "b", .delay_ns = AN_HOUR);
    POST(queue, note_run, &own, .delay_ns = AN_HOUR, .on_drop = open_gate);
    destroy(queue);
    assert_string_equal(dropped(), "a?");
    assert_int_equal(gate_count(&own), 1);
}

static void handles_are_counted(void)
{
    rq_queue *queue = new_queue(NULL);
    assert_ok(rq_queue_pause(queue));
    rq_task *task = submit(queue, do_nothing, NULL, NULL);
    assert_int_equal(rq_task_retain(task), 2);
    assert_int_equal(rq_task_release(task), 3);
    destroy(queue);
    assert_int_equal(rq_task_retain(task), 1);
    assert_int_equal(rq_task_release(task), 2);
    assert_int_equal(rq_task_release(task), 1);
}

static void releasing_a_handle_does_not_cancel(void)
{
    rq_queue *queue = new_queue(NULL);
    assert_ok(rq_queue_pause(queue));
    rq_task_release(submit(queue, note_run, "a", NULL));
    destroy(queue);
    assert_string_equal(ran(), "a");
}

static void handles_outlive_their_queue_and_the_runtime(void)
{
    rq_queue *queue = new_queue(NULL);
    rq_task *done = submit(queue, do_nothing, NULL, NULL);
    rq_task *delayed = SUBMIT(queue, do_nothing, NULL, .delay_ns = AN_HOUR);
    uint64_t id = rq_task_id(delayed);
    destroy(queue);
    assert_ok(rq_stop(patiently()));

    queue = new_queue(NULL); /* it may well take the first one's memory */
    assert_returns(rq_task_cancel(done), -EALREADY);
    assert_returns(rq_task_cancel(delayed), -EALREADY);
    assert_int_equal(rq_task_id(delayed), id);
    assert_int_equal(outcome(done), RQ_TASK_DONE);
    assert_int_equal(outcome(delayed), RQ_TASK_CANCELLED);
    destroy(queue);
}

static void check_own_handle(void *handle)
{
    assert_int_equal(rq_task_id(*(rq_task **)handle), rq_current_task_id());
}

static void the_handle_is_stored_before_the_task_can_start(void)
{
    rq_queue *queue = new_queue(NULL);
    for (int i = 0; i < 1000; i++) {
        rq_task *task = NULL;
        assert_ok(rq_submit(queue, check_own_handle, &task, NULL, &task));
        assert_int_equal(outcome(task), RQ_TASK_DONE);
    }
    destroy(queue);
}

static void store_own_id(void *id)
{
    *(uint64_t *)id = rq_current_task_id();
    assert_int_equal(rq_current_task_id(), *(uint64_t *)id);
}

static int compare_ids(const void *a, const void *b)
{
    return (*(const uint64_t *)a > *(const uint64_t *)b) -
           (*(const uint64_t *)a < *(const uint64_t *)b);
}

enum {
    IDS_EACH = 3000
};

static void collect_ids(void *ids)
{
    rq_queue *queue = QUEUE(.concurrency = 2);
    uint64_t previous = 0;
    for (uint64_t *id = ids; id < (uint64_t *)ids + IDS_EACH; id += 2) {
        post(queue, store_own_id, id);
        rq_task *task = submit(queue, store_own_id, id + 1, NULL);
        assert_true(rq_task_id(task) > previous);
        previous = rq_task_id(task);
        rq_task_release(task);
    }
    destroy(queue);
}

static void task_ids_are_unique_and_rise_within_a_thread(void)
{
    static uint64_t ids[2 * IDS_EACH];
    struct user_thread other;
    start_thread(&other, collect_ids, ids + IDS_EACH);
    collect_ids(ids);
    join_thread(&other);
    qsort(ids, COUNT(ids), sizeof *ids, compare_ids);
    assert_int_not_equal(ids[0], 0);
    for (size_t i = 1; i < COUNT(ids); i++)
        assert_int_not_equal(ids[i], ids[i - 1]);
}

static void check_queue_and_class(void *queue)
{
    assert_ptr_equal(rq_current_queue(), queue);
    assert_int_equal(rq_current_qos(), RQ_QOS_UTILITY);
}

static void a_task_knows_its_queue_and_class_and_a_thread_has_none(void)
{
    rq_queue *queue = QUEUE(.qos = RQ_QOS_UTILITY);
    run_on(queue, check_queue_and_class, queue);
    assert_null(rq_current_queue());
    assert_int_equal(rq_current_qos(), RQ_QOS_UNSET);
    assert_int_equal(rq_current_task_id(), 0);
    destroy(queue);
}

static void expect_refused_release(rq_task *task)
{
    capture_begin();
    unsigned count = rq_task_release(task);
    assert_contains(capture_end(), "rq_task_release()");
    assert_int_equal(count, 0);
    assert_contains(rq_last_error(), "released more often");
}

static void a_second_release_is_refused_and_the_task_still_runs(void)
{
    rq_queue *queue = new_queue(NULL);
    assert_ok(rq_queue_pause(queue));
    rq_task *task = submit(queue, note_run, "a", NULL);
    assert_int_equal(rq_task_release(task), 2);
    expect_refused_release(task);
    destroy(queue);
    assert_string_equal(ran(), "a");
}

static void a_second_release_after_the_outcome_frees_nothing_twice(void)
{
    skip_under_asan("it reports the use of the freed handle itself");
    skip_under_tsan("it reports the use of the freed handle itself");
    rq_queue *queue = new_queue(NULL);
    assert_ok(rq_queue_pause(queue));
    rq_task *task = submit(queue, do_nothing, NULL, NULL);
    assert_ok(rq_task_cancel(task));
    assert_int_equal(rq_task_release(task), 1);
    expect_refused_release(task);
    rq_task *first = submit(queue, do_nothing, NULL, NULL);
    rq_task *second = submit(queue, do_nothing, NULL, NULL);
    assert_ptr_not_equal(first, second);
    destroy(queue);
    assert_int_equal(outcome(first), RQ_TASK_DONE);
    assert_int_equal(outcome(second), RQ_TASK_DONE);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ringq_test(a_handle_follows_its_task_from_waiting_to_done),
        ringq_test(a_wait_shows_the_tasks_writes),
        ringq_test(promise_4_a_wait_never_times_out_early_on_a_thread_or_in_a_task),
        ringq_test(any_number_of_threads_and_tasks_wait_for_one_task),
        ringq_test(promise_3_cancel_says_whether_it_won),
        ringq_test(promise_3_cancel_runs_on_drop_on_the_cancelling_thread),
        ringq_test(promise_3_cancelled_tasks_do_not_pile_up_in_memory),
        ringq_test(a_dropped_task_is_unfinished_until_its_on_drop_returns),
        ringq_test(a_destroy_ends_after_the_on_drop_of_a_delay_behind_another),
        ringq_test(promise_1_a_tasks_on_drop_replaces_its_queues),
        ringq_test(promise_1_on_drop_with_fn_learns_the_tasks_function),
        ringq_test(handles_are_counted),
        ringq_test(releasing_a_handle_does_not_cancel),
        ringq_test(handles_outlive_their_queue_and_the_runtime),
        ringq_test(the_handle_is_stored_before_the_task_can_start),
        ringq_test(task_ids_are_unique_and_rise_within_a_thread),
        ringq_test(a_task_knows_its_queue_and_class_and_a_thread_has_none),
        ringq_test(a_second_release_is_refused_and_the_task_still_runs),
        ringq_test(a_second_release_after_the_outcome_frees_nothing_twice),
    };
    return RUN_TESTS(tests);
}
