/* deadlock.c - waits that can never end are refused, and those that merely look so are not. */
#include "support/native.h"

/* Run @p body as a task of a queue of each concurrency from @p least to @p most. */
static void run_with_concurrency(int least, int most, size_t capacity, rq_fn body)
{
    for (int concurrency = least; concurrency <= most; concurrency++) {
        rq_queue *queue = QUEUE(.concurrency = concurrency, .capacity = capacity);
        rq_task *task;
        assert_ok(rq_submit(queue, body, &task, NULL, &task));
        assert_int_equal(outcome(task), RQ_TASK_DONE);
        destroy(queue);
    }
}

static void wait_for_self(void *handle)
{
    assert_returns(rq_task_wait(*(rq_task **)handle, patiently()), -EDEADLK);
    assert_string_not_equal(rq_last_error(), "");
}

static void promise_8_a_task_cannot_wait_for_itself(void)
{
    run_with_concurrency(0, 2, 0, wait_for_self);
}

static void promise_8_an_on_drop_cannot_wait_for_its_own_task(void)
{
    rq_queue *queue = QUEUE(.on_drop = wait_for_self);
    rq_task *task = SUBMIT(queue, do_nothing, &task, .delay_ns = AN_HOUR);
    assert_ok(rq_task_cancel(task));
    assert_int_equal(outcome(task), RQ_TASK_CANCELLED);
    destroy(queue);
}

static void wait_for_a_later_task(void *unused)
{
    (void)unused;
    rq_task *later = submit(rq_current_queue(), note_run, "a", NULL);
    assert_returns(rq_task_wait(later, patiently()), -EDEADLK);
    rq_task_release(later);
}

static void promise_8_a_task_cannot_wait_for_one_behind_it(void)
{
    run_with_concurrency(0, 1, 0, wait_for_a_later_task);
    assert_string_equal(ran(), "aa");
}

static void wait_for_a_neighbour(void *unused)
{
    (void)unused;
    run_on(rq_current_queue(), note_run, "a");
}

static void a_task_can_wait_for_another_of_a_wider_queue(void)
{
    run_with_concurrency(2, 3, 0, wait_for_a_neighbour);
    assert_string_equal(ran(), "aa");
}

static void wait_for_finished_tasks(void *earlier)
{
    assert_int_equal(outcome(earlier), RQ_TASK_DONE);
    rq_task *later = submit(rq_current_queue(), do_nothing, NULL, NULL);
    assert_ok(rq_task_cancel(later));
    assert_int_equal(outcome(later), RQ_TASK_CANCELLED);
}

static void a_task_can_wait_for_finished_tasks_of_its_serial_queue(void)
{
    rq_queue *queue = new_queue(NULL);
    run_on(queue, wait_for_finished_tasks, submit(queue, do_nothing, NULL, NULL));
    destroy(queue);
}

static void wait_for_room_in_own_queue(void *unused)
{
    (void)unused;
    rq_queue *queue = rq_current_queue();
    assert_ok(rq_submit_wait(queue, note_run, "a", NULL, NULL, patiently()));
    assert_returns(rq_submit_wait(queue, note_run, "x", NULL, NULL, patiently()), -EDEADLK);
}

static void promise_8_a_task_cannot_wait_for_room_that_only_its_end_would_make(void)
{
    run_with_concurrency(0, 1, 1, wait_for_room_in_own_queue);
    assert_string_equal(ran(), "aa");
}

static void push_through_own_queue(void *unused)
{
    (void)unused;
    for (int i = 0; i < 10; i++)
        assert_ok(rq_submit_wait(rq_current_queue(), note_run, "a", NULL, NULL, patiently()));
}

static void a_task_can_wait_for_room_in_a_wider_queue(void)
{
    run_with_concurrency(2, 2, 1, push_through_own_queue);
    assert_string_equal(ran(), "aaaaaaaaaa");
}

static void drain_own_queue(void *unused)
{
    (void)unused;
    assert_returns(rq_queue_drain(rq_current_queue(), patiently()), -EDEADLK);
}

static void promise_8_a_task_cannot_drain_its_own_queue(void)
{
    run_with_concurrency(0, 2, 0, drain_own_queue);
}

static void drain_from_on_drop(void *queue)
{
    assert_returns(rq_queue_drain(queue, patiently()), -EDEADLK);
    note_drop("x");
}

static void promise_8_an_on_drop_cannot_drain_its_own_queue(void)
{
    rq_queue *queue = QUEUE(.on_drop = drain_from_on_drop);
    assert_ok(rq_queue_pause(queue));
    post(queue, do_nothing, queue);
    assert_returns(rq_queue_cancel_all(queue), 1);
    assert_int_equal(outcome(SUBMIT(queue, do_nothing, queue, .expire_ns = 1)), RQ_TASK_EXPIRED);
    POST(queue, do_nothing, queue, .delay_ns = AN_HOUR);
    destroy(queue);
    assert_string_equal(dropped(), "xxx");
}

static void drain_own_queue_from_anothers_on_drop(void *unused)
{
    (void)unused;
    rq_queue *other = QUEUE(.on_drop = drain_from_on_drop);
    POST(other, do_nothing, rq_current_queue(), .delay_ns = AN_HOUR);
    destroy(other);
}

static void promise_8_a_task_is_recognised_inside_another_queues_on_drop(void)
{
    run_with_concurrency(0, 0, 0, drain_own_queue_from_anothers_on_drop);
    assert_string_equal(dropped(), "x");
}

static void shut_down(void *unused)
{
    (void)unused;
    assert_returns(rq_stop(patiently()), -EDEADLK);
}

static void promise_8_a_task_cannot_shut_the_runtime_down(void)
{
    run_with_concurrency(0, 0, 0, shut_down);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ringq_test(promise_8_a_task_cannot_wait_for_itself),
        ringq_test(promise_8_an_on_drop_cannot_wait_for_its_own_task),
        ringq_test(promise_8_a_task_cannot_wait_for_one_behind_it),
        ringq_test(a_task_can_wait_for_another_of_a_wider_queue),
        ringq_test(a_task_can_wait_for_finished_tasks_of_its_serial_queue),
        ringq_test(promise_8_a_task_cannot_wait_for_room_that_only_its_end_would_make),
        ringq_test(a_task_can_wait_for_room_in_a_wider_queue),
        ringq_test(promise_8_a_task_cannot_drain_its_own_queue),
        ringq_test(promise_8_an_on_drop_cannot_drain_its_own_queue),
        ringq_test(promise_8_a_task_is_recognised_inside_another_queues_on_drop),
        ringq_test(promise_8_a_task_cannot_shut_the_runtime_down),
    };
    return RUN_TESTS(tests);
}
