/* destroy.c - the end of a queue. */
#include "support/native.h"

#include <unistd.h>

static void promise_1_destroy_runs_due_tasks_and_drops_delayed_ones_even_if_paused(void)
{
    rq_queue *queue = QUEUE(.on_drop = note_drop);
    assert_ok(rq_queue_pause(queue));
    post(queue, note_run, "a");
    rq_task *delayed = SUBMIT(queue, note_run, "x", .delay_ns = AN_HOUR);
    POST(queue, note_run, "b", .delay_ns = RQ_MS(1));
    sleep_ms(2);
    post(queue, note_run, "c");
    destroy(queue);
    assert_string_equal(ran(), "abc");
    assert_string_equal(dropped(), "x");
    assert_int_equal(outcome(delayed), RQ_TASK_CANCELLED);
}

static void delayed_tasks_are_dropped_on_the_destroying_thread(void)
{
    int tid = 0;
    rq_queue *queue = QUEUE(.on_drop = note_thread);
    POST(queue, do_nothing, &tid, .delay_ns = AN_HOUR);
    destroy(queue);
    assert_int_equal(tid, gettid());
}

static struct gate destroy_returned;

static void destroy_and_say_so(void *queue)
{
    destroy(queue);
    gate_open(&destroy_returned);
}

static void use_own_dying_queue(void *hold)
{
    hold_blocked(hold);
    assert_returns(rq_post(rq_current_queue(), note_run, "x"), -ESHUTDOWN);
    assert_ok(rq_queue_pause(rq_current_queue())); /* it must be ignored */
    assert_returns(rq_queue_count(rq_current_queue()), 1);
    assert_string_equal(rq_queue_name(rq_current_queue()), "dying");
}

static void destroy_refuses_new_work_and_waits_for_running_tasks(void)
{
    struct hold hold = {0};
    struct gate begun = {0};
    rq_queue *queue = QUEUE(.name = "dying");
    post(queue, use_own_dying_queue, &hold);
    post(queue, note_run, "a");
    POST(queue, do_nothing, &begun, .delay_ns = AN_HOUR, .on_drop = open_gate);
    gate_wait(&hold.started);

    struct user_thread destroyer;
    start_thread(&destroyer, destroy_and_say_so, queue);
    gate_wait(&begun);
    sleep_ms(GRACE_MS);
    assert_false(gate_is_open(&destroy_returned));
    gate_open(&hold.release);
    join_thread(&destroyer);
    assert_string_equal(ran(), "a");
}

static void destroy_waits_for_an_on_drop_that_runs_elsewhere(void)
{
    struct hold hold = {0};
    rq_queue *queue = QUEUE(.on_drop = hold_blocked);
    assert_ok(rq_queue_pause(queue));
    POST(queue, do_nothing, &hold, .expire_ns = 1);
    gate_wait(&hold.started);

    struct user_thread destroyer;
    start_waiter(&destroyer, destroy_and_say_so, queue);
    assert_false(gate_is_open(&destroy_returned));
    gate_open(&hold.release);
    join_thread(&destroyer);
}

static void on_destroyed_comes_last_and_before_destroy_returns(void)
{
    rq_queue *queue = QUEUE(.on_drop = note_run, .on_destroyed = note_run, .context = "end");
    run_on(queue, note_run, "task ");
    POST(queue, do_nothing, "drop ", .delay_ns = AN_HOUR);
    destroy(queue);
    assert_string_equal(ran(), "task drop end");
}

static void destroy_own_queue(void *unused)
{
    (void)unused;
    destroy(rq_current_queue());
    assert_refused(rq_queue_destroy(rq_current_queue()), -EINVAL, "already");
    note_run("returned ");
}

static void a_task_destroys_its_own_queue_and_the_rest_happens_later(void)
{
    struct gate gone = {0};
    rq_queue *queue = QUEUE(.on_drop = note_drop, .on_destroyed = open_gate, .context = &gone);
    struct hold hold = {0};
    occupy(queue, &hold);
    post(queue, destroy_own_queue, NULL);
    post(queue, note_run, "a");
    POST(queue, note_run, "x", .delay_ns = AN_HOUR);
    gate_open(&hold.release);
    gate_wait(&gone);
    assert_string_equal(ran(), "returned a");
    assert_string_equal(dropped(), "x");
    assert_ok(rq_stop(patiently()));
    assert_int_equal(gate_count(&gone), 1);
}

static void an_on_drop_destroys_its_own_queue(void)
{
    struct gate gone = {0};
    rq_queue *queue = QUEUE(.on_destroyed = open_gate, .context = &gone);
    assert_ok(rq_queue_pause(queue));
    post(queue, note_run, "a");
    rq_task *task = SUBMIT(queue, do_nothing, queue, .on_drop = destroy_and_say_so);
    assert_ok(rq_task_cancel(task));
    gate_wait(&gone);
    assert_string_equal(ran(), "a");
    assert_int_equal(outcome(task), RQ_TASK_CANCELLED);
}

static void destroy_a_busy_queue(void *unused)
{
    (void)unused;
    rq_queue *queue = new_queue(NULL);
    post(queue, note_run, "a");
    destroy(queue);
    assert_string_equal(ran(), "a");
}

static void a_task_on_the_only_worker_destroys_another_queue(void)
{
    CONFIGURE(.cpus = 1, .max_threads = 1);
    rq_queue *queue = new_queue(NULL);
    run_on(queue, destroy_a_busy_queue, NULL);
    destroy(queue);
}

static void a_drain_that_is_already_waiting_survives_the_destroy(void)
{
    rq_queue *queue = new_queue(NULL), *drainer = new_queue(NULL);
    POST(queue, do_nothing, NULL, .delay_ns = AN_HOUR);
    rq_task *draining = submit(drainer, drain_queue, queue, NULL);
    WAIT_UNTIL(stats_of(RQ_QOS_DEFAULT).parked == 1);
    destroy(queue);
    assert_int_equal(outcome(draining), RQ_TASK_DONE);
    destroy(drainer);
}

static void promise_1_short_lived_queues_lose_nothing(void)
{
    enum {
        QUEUES = 2000
    };
    struct gate runs = {0};
    for (int i = 0; i < QUEUES; i++) {
        rq_queue *queue = QUEUE(.concurrency = i % 3);
        post(queue, open_gate, &runs);
        post(queue, open_gate, &runs);
        destroy(queue);
        assert_int_equal(gate_count(&runs), 2 * (i + 1));
    }
}

static void destroy_calls_on_destroyed_itself(void)
{
    int tid = 0;
    rq_queue *queue = QUEUE(.on_destroyed = note_thread, .context = &tid);
    post(queue, do_nothing, NULL);
    destroy(queue);
    assert_int_equal(tid, gettid());
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ringq_test(promise_1_destroy_runs_due_tasks_and_drops_delayed_ones_even_if_paused),
        ringq_test(delayed_tasks_are_dropped_on_the_destroying_thread),
        ringq_test(destroy_refuses_new_work_and_waits_for_running_tasks),
        ringq_test(destroy_waits_for_an_on_drop_that_runs_elsewhere),
        ringq_test(on_destroyed_comes_last_and_before_destroy_returns),
        ringq_test(a_task_destroys_its_own_queue_and_the_rest_happens_later),
        ringq_test(an_on_drop_destroys_its_own_queue),
        ringq_test(a_task_on_the_only_worker_destroys_another_queue),
        ringq_test(a_drain_that_is_already_waiting_survives_the_destroy),
        ringq_test(promise_1_short_lived_queues_lose_nothing),
        ringq_test(destroy_calls_on_destroyed_itself),
    };
    return RUN_TESTS(tests);
}
