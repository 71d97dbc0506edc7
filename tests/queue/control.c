/* control.c - calls on a whole queue: names, pause, drain, close, cancel and count; eager queues.
 */
#include "support/native.h"

#include <string.h>

static void queues_have_a_name_and_a_context_and_are_numbered_from_one(void)
{
    char name[] = "orders";
    rq_queue *first = QUEUE(.name = name, .context = name), *second = new_queue(NULL);
    name[0] = 'b';
    assert_string_equal(rq_queue_name(first), "orders");
    assert_string_equal(rq_queue_name(second), "");
    assert_ptr_equal(rq_queue_context(first), name);
    assert_int_equal(rq_queue_id(first), 1);
    assert_int_equal(rq_queue_id(second), 2);
    destroy(first);
    destroy(second);
    rq_queue *third = new_queue(NULL);
    assert_int_equal(rq_queue_id(third), 3);
    destroy(third);
}

static void a_pause_lets_the_running_task_end_and_starts_no_other(void)
{
    struct hold hold = {0};
    rq_queue *queue = new_queue(NULL);
    rq_task *running = submit(queue, hold_blocked, &hold, NULL);
    post(queue, note_run, "a");
    gate_wait(&hold.started);
    assert_ok(rq_queue_pause(queue));
    post(queue, note_run, "b");
    POST(queue, note_run, "c", .delay_ns = 1);
    gate_open(&hold.release);
    assert_int_equal(outcome(running), RQ_TASK_DONE);
    assert_returns(rq_queue_drain(queue, rq_after(RQ_MS(GRACE_MS))), -ETIMEDOUT);
    assert_returns(rq_queue_count(queue), 3);

    assert_ok(rq_queue_resume(queue));
    drain(queue);
    assert_string_equal(ran(), "abc");
    destroy(queue);
}

static void pauses_do_not_nest(void)
{
    rq_queue *queue = new_queue(NULL);
    assert_ok(rq_queue_resume(queue));
    assert_ok(rq_queue_pause(queue));
    assert_ok(rq_queue_pause(queue));
    rq_task *task = submit(queue, do_nothing, NULL, NULL);
    assert_returns(rq_task_wait(task, rq_after(RQ_MS(GRACE_MS))), -ETIMEDOUT);
    assert_ok(rq_queue_resume(queue));
    assert_int_equal(outcome(task), RQ_TASK_DONE);
    destroy(queue);
}

static void a_resume_fills_every_slot(void)
{
    struct hold hold = {0};
    rq_queue *queue = QUEUE(.concurrency = 4);
    assert_ok(rq_queue_pause(queue));
    for (int i = 0; i < 4; i++)
        post(queue, hold_blocked, &hold);
    assert_ok(rq_queue_resume(queue));
    gate_wait_count(&hold.started, 4);
    release_and_destroy(&hold, queue);
}

static void a_drain_waits_for_running_waiting_and_delayed_tasks(void)
{
    struct hold hold = {0};
    rq_queue *queue = QUEUE(.concurrency = 2);
    assert_ok(rq_queue_drain(queue, 0));
    occupy(queue, &hold);
    run_on(queue, note_run, "a"); /* a later task's end does not stand for an earlier one's */
    assert_returns(rq_queue_drain(queue, 0), -ETIMEDOUT);
    POST(queue, note_run, "b", .delay_ns = RQ_MS(20));
    gate_open(&hold.release);
    assert_ok(rq_queue_drain(queue, RQ_FOREVER));
    assert_string_equal(ran(), "ab");
    destroy(queue);
}

static void promise_4_a_drain_never_times_out_early_and_cancels_nothing(void)
{
    rq_queue *queue = new_queue(NULL);
    POST(queue, do_nothing, NULL, .delay_ns = AN_HOUR);
    uint64_t deadline = now_ns() + RQ_MS(10);
    assert_returns(rq_queue_drain(queue, deadline), -ETIMEDOUT);
    assert_in_range(now_ns(), deadline, RQ_FOREVER);
    assert_returns(rq_queue_count(queue), 1);
    destroy(queue);
}

static void a_drain_does_not_wait_for_later_tasks(void)
{
    for (int concurrency = 0; concurrency <= 2; concurrency++) {
        struct hold earlier = {0}, later = {0};
        rq_queue *queue = QUEUE(.concurrency = concurrency);
        occupy(queue, &earlier);
        rq_queue *drainer = new_queue(NULL);
        post(drainer, drain_queue, queue);
        WAIT_UNTIL(stats_of(RQ_QOS_DEFAULT).parked == 1);
        post(queue, hold_blocked, &later);
        POST(queue, do_nothing, NULL, .delay_ns = AN_HOUR);
        gate_open(&earlier.release);
        destroy(drainer);
        release_and_destroy(&later, queue);
    }
}

static void a_drain_ends_when_the_last_task_is_cancelled(void)
{
    rq_queue *queue = new_queue(NULL);
    POST(queue, do_nothing, NULL, .delay_ns = AN_HOUR);
    struct user_thread drainer;
    start_waiter(&drainer, drain_queue, queue);
    assert_returns(rq_queue_cancel_all(queue), 1);
    join_thread(&drainer);
    destroy(queue);
}

static void promise_1_a_closed_queue_refuses_new_tasks_and_keeps_accepted_ones(void)
{
    struct hold hold = {0};
    rq_queue *queue = QUEUE(.on_drop = note_drop);
    occupy(queue, &hold);
    post(queue, note_run, "a");
    POST(queue, note_run, "b", .delay_ns = RQ_MS(10));
    assert_ok(rq_queue_close(queue));
    assert_ok(rq_queue_close(queue));

    rq_task *task = (rq_task *)&hold;
    assert_refused(rq_post(queue, note_run, "x"), -ESHUTDOWN, "closed");
    assert_returns(rq_submit(queue, note_run, "x", NULL, &task), -ESHUTDOWN);
    assert_null(task);
    assert_returns(rq_submit_wait(queue, note_run, "x", NULL, NULL, RQ_FOREVER), -ESHUTDOWN);

    gate_open(&hold.release);
    drain(queue);
    destroy(queue);
    assert_string_equal(ran(), "ab");
    assert_string_equal(dropped(), "");
}

static void promise_3_cancel_all_drops_every_waiting_task_and_no_other(void)
{
    struct hold hold = {0};
    struct gate drops = {0};
    rq_queue *queue = QUEUE(.concurrency = 1, .on_drop = open_gate);
    occupy(queue, &hold);
    for (int i = 0; i < 1000; i++) {
        post(queue, note_run, &drops);
        POST(queue, note_run, &drops, .priority = i % 4 + RQ_PRIORITY_IDLE);
        POST(queue, note_run, &drops, .delay_ns = AN_HOUR);
    }
    assert_returns(rq_queue_count(queue), 3000);
    assert_returns(rq_queue_cancel_all(queue), 3000);
    assert_int_equal(gate_count(&drops), 3000);
    assert_returns(rq_queue_count(queue), 0);
    assert_returns(rq_queue_cancel_all(queue), 0);

    post(queue, note_run, "a");
    release_and_destroy(&hold, queue);
    assert_string_equal(ran(), "a");
}

static void promise_3_names_are_copied_and_match_exactly(void)
{
    struct hold hold = {0};
    rq_queue *queue = QUEUE(.on_drop = note_drop);
    POST(queue, hold_blocked, &hold, .name = "pay");
    gate_wait(&hold.started);
    char name[] = "pay";
    POST(queue, note_run, "x", .name = name);
    name[0] = 's';
    POST(queue, note_run, "a", .name = "payroll");
    POST(queue, note_run, "b", .name = "Pay");
    POST(queue, note_run, "x", .name = "pay", .delay_ns = AN_HOUR);
    POST(queue, note_run, "c", .name = "pa");
    post(queue, note_run, "d");

    assert_returns(rq_queue_count_named(queue, "pay"), 2);
    assert_returns(rq_queue_cancel_named(queue, "pay.*"), 0);
    assert_returns(rq_queue_cancel_named(queue, "say"), 0);
    assert_returns(rq_queue_cancel_named(queue, "pay"), 2);
    assert_string_equal(dropped(), "xx");
    assert_returns(rq_queue_count_named(queue, "pay"), 0);
    release_and_destroy(&hold, queue);
    assert_string_equal(ran(), "abcd");
}

static void post_replacement(void *queue)
{
    assert_returns(rq_queue_count(queue), 0);
    assert_returns(rq_queue_cancel_named(queue, "none"), 0);
    post(queue, note_run, "a");
}

static void on_drop_may_call_back_into_its_queue(void)
{
    rq_queue *queue = QUEUE(.on_drop = post_replacement);
    POST(queue, do_nothing, queue, .delay_ns = AN_HOUR);
    assert_returns(rq_queue_cancel_all(queue), 1);
    destroy(queue);
    assert_string_equal(ran(), "a");
}

/* Return: a queue whose task holds the default class's only worker. */
static rq_queue *hold_the_only_worker(struct hold *hold)
{
    CONFIGURE(.cpus = 1, .max_threads = 1);
    rq_queue *blocker = new_queue(NULL);
    occupy(blocker, hold);
    return blocker;
}

static void promise_3_a_task_with_a_free_slot_and_no_worker_is_still_waiting(void)
{
    struct hold hold = {0};
    rq_queue *blocker = hold_the_only_worker(&hold), *queue = new_queue(NULL);
    rq_task *task = submit(queue, note_run, "x", NULL);
    post(queue, note_run, "a");
    POST(queue, note_run, "H", .at_head = true);
    assert_returns(rq_queue_count(queue), 3);
    assert_ok(rq_task_cancel(task));
    rq_task_release(task);
    release_and_destroy(&hold, blocker);
    destroy(queue);
    assert_string_equal(ran(), "Ha");
}

static void an_eager_queue_gives_no_slot_to_a_task_of_a_stopped_scope(void)
{
    rq_queue *queue = QUEUE(.eager = true, .on_drop = note_drop);
    rq_scope *scope;
    assert_ok(rq_scope_create(&scope, NULL));
    rq_scope_cancel(scope);
    assert_int_equal(outcome(SUBMIT(queue, note_run, "x", .scope = scope)), RQ_TASK_CANCELLED);
    run_on(queue, note_run, "a");
    assert_string_equal(ran(), "a");
    assert_string_equal(dropped(), "x");
    rq_scope_destroy(scope);
    destroy(queue);
}

static void resume_queue(void *queue)
{
    assert_ok(rq_queue_resume(queue));
}

static void nor_to_one_that_the_scopes_canceller_has_yet_to_reach(void)
{
    rq_queue *queue = QUEUE(.eager = true, .on_drop = resume_queue);
    rq_scope *scope;
    assert_ok(rq_scope_create(&scope, NULL));
    assert_ok(rq_queue_pause(queue));
    rq_task *tasks[2];
    for (size_t i = 0; i < COUNT(tasks); i++)
        tasks[i] = SUBMIT(queue, do_nothing, queue, .scope = scope);
    rq_scope_cancel(scope);
    for (size_t i = 0; i < COUNT(tasks); i++)
        assert_int_equal(outcome(tasks[i]), RQ_TASK_CANCELLED);
    rq_scope_destroy(scope);
    destroy(queue);
}

static void an_eager_queue_starts_a_task_as_soon_as_a_slot_is_free(void)
{
    struct hold hold = {0};
    rq_queue *blocker = hold_the_only_worker(&hold);
    rq_queue *queue = QUEUE(.eager = true, .on_drop = note_drop);
    rq_task *first = submit(queue, note_run, "a", NULL);
    post(queue, note_run, "x");
    assert_returns(rq_queue_count(queue), 1);
    assert_returns(rq_task_cancel(first), -EBUSY);
    assert_returns(rq_queue_cancel_all(queue), 1);
    POST(queue, note_run, "H", .at_head = true);
    release_and_destroy(&hold, blocker);
    assert_int_equal(outcome(first), RQ_TASK_DONE);
    destroy(queue);
    assert_string_equal(ran(), "aH");
    assert_string_equal(dropped(), "x");
}

/* A driver has the queue's slot until the delay is over, and no worker is free to see that it is.
 */
static void check_that_a_due_delay_gets_the_slot(bool cancels)
{
    struct hold hold = {0};
    rq_queue *blocker = hold_the_only_worker(&hold);
    rq_queue *queue = QUEUE(.concurrency = 1, .eager = true);
    rq_driver *driver;
    assert_ok(rq_driver_create(&driver, queue));
    rq_task *lesser = submit(queue, note_run, "a", NULL);
    POST(queue, note_run, "H", .priority = RQ_PRIORITY_HIGH, .delay_ns = RQ_MS(GRACE_MS));
    assert_ok(rq_sleep(RQ_MS(GRACE_MS)));
    rq_driver_destroy(driver);
    if (cancels)
        assert_ok(rq_task_cancel(lesser));
    else
        assert_int_equal(rq_task_state_get(lesser), RQ_TASK_WAITING);
    release_and_destroy(&hold, blocker);
    rq_task_release(lesser);
    destroy(queue);
    assert_string_equal(ran(), cancels ? "H" : "Ha");
}

static void promise_2_a_cancel_gives_an_eager_queues_slot_to_a_better_task_that_is_due(void)
{
    check_that_a_due_delay_gets_the_slot(true);
}

static void promise_2_so_does_a_look_at_a_tasks_state(void)
{
    check_that_a_due_delay_gets_the_slot(false);
}

/* Return: false if the post came too late to prove anything. */
static bool post_before_a_better_task_is_due(rq_queue *queue, uint64_t delay_ns)
{
    uint64_t due = rq_after(delay_ns);
    POST(queue, note_run, "H", .priority = RQ_PRIORITY_HIGH, .delay_ns = delay_ns);
    assert_ok(rq_post(queue, note_run, "a"));
    bool is_in_time = rq_now() < due;
    assert_ok(rq_sleep(delay_ns));
    return is_in_time;
}

static void a_post_keeps_an_eager_queues_free_slot_from_a_better_task_that_falls_due_later(void)
{
    CONFIGURE(.cpus = 1, .max_threads = 1);
    bool is_in_time = false;
    for (uint64_t delay_ns = RQ_MS(10); !is_in_time; delay_ns *= 2) {
        struct hold hold = {0};
        rq_queue *blocker = new_queue(NULL), *queue = QUEUE(.concurrency = 1, .eager = true);
        occupy(blocker, &hold);
        is_in_time = post_before_a_better_task_is_due(queue, delay_ns);
        release_and_destroy(&hold, blocker);
        destroy(queue);
    }
    assert_string_equal(ran() + strlen(ran()) - 2, "aH");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ringq_test(queues_have_a_name_and_a_context_and_are_numbered_from_one),
        ringq_test(a_pause_lets_the_running_task_end_and_starts_no_other),
        ringq_test(pauses_do_not_nest),
        ringq_test(a_resume_fills_every_slot),
        ringq_test(a_drain_waits_for_running_waiting_and_delayed_tasks),
        ringq_test(promise_4_a_drain_never_times_out_early_and_cancels_nothing),
        ringq_test(a_drain_does_not_wait_for_later_tasks),
        ringq_test(a_drain_ends_when_the_last_task_is_cancelled),
        ringq_test(promise_1_a_closed_queue_refuses_new_tasks_and_keeps_accepted_ones),
        ringq_test(promise_3_cancel_all_drops_every_waiting_task_and_no_other),
        ringq_test(promise_3_names_are_copied_and_match_exactly),
        ringq_test(on_drop_may_call_back_into_its_queue),
        ringq_test(promise_3_a_task_with_a_free_slot_and_no_worker_is_still_waiting),
        ringq_test(an_eager_queue_gives_no_slot_to_a_task_of_a_stopped_scope),
        ringq_test(nor_to_one_that_the_scopes_canceller_has_yet_to_reach),
        ringq_test(an_eager_queue_starts_a_task_as_soon_as_a_slot_is_free),
        ringq_test(promise_2_a_cancel_gives_an_eager_queues_slot_to_a_better_task_that_is_due),
        ringq_test(promise_2_so_does_a_look_at_a_tasks_state),
        ringq_test(a_post_keeps_an_eager_queues_free_slot_from_a_better_task_that_falls_due_later),
    };
    return RUN_TESTS(tests);
}
