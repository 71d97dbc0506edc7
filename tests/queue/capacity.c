/* capacity.c - bounded queues: the submit that refuses, and the one that waits for room. */
#include "support/native.h"

static rq_queue *queue;

static void promise_1_a_full_queue_refuses_and_calls_nothing_for_the_task(void)
{
    struct hold hold = {0};
    queue = QUEUE(.capacity = 2, .on_drop = note_drop);
    occupy(queue, &hold); /* a running task takes no room */
    post(queue, note_run, "a");
    POST(queue, note_run, "d", .delay_ns = AN_HOUR);

    rq_task *task = (rq_task *)&hold;
    rq_task_opts urgent = {.at_head = true, .on_drop = note_drop};
    assert_refused(rq_post(queue, note_run, "x"), -EAGAIN, "full");
    assert_returns(rq_submit(queue, note_run, "x", &urgent, &task), -EAGAIN);
    assert_null(task);
    assert_returns(rq_queue_count(queue), 2);
    release_and_destroy(&hold, queue);
    assert_string_equal(ran(), "a");
    assert_string_equal(dropped(), "d");
}

/* Return: the handle of the task that fills the new, paused queue. */
static rq_task *make_full_queue(const rq_task_opts *opts)
{
    queue = QUEUE(.capacity = 1);
    assert_ok(rq_queue_pause(queue));
    return submit(queue, note_run, "a", opts);
}

static void promise_3_a_cancel_makes_room_at_once(void)
{
    rq_task *task = make_full_queue(NULL);
    assert_returns(rq_post(queue, note_run, "x"), -EAGAIN);
    assert_ok(rq_task_cancel(task));
    post(queue, note_run, "b");
    rq_task_release(task);
    destroy(queue);
    assert_string_equal(ran(), "b");
}

static void promise_4_a_wait_for_room_never_times_out_early(void)
{
    rq_task *task = make_full_queue(NULL);
    rq_task_release(task);
    assert_returns(rq_submit_wait(queue, note_run, "x", NULL, NULL, 0), -ETIMEDOUT);
    uint64_t deadline = now_ns() + RQ_MS(10);
    assert_returns(rq_submit_wait(queue, note_run, "x", NULL, &task, deadline), -ETIMEDOUT);
    assert_in_range(now_ns(), deadline, RQ_FOREVER);
    assert_null(task);
    destroy(queue);
    assert_string_equal(ran(), "a");
}

static void a_past_deadline_still_takes_room_that_is_there(void)
{
    queue = QUEUE(.capacity = 1);
    assert_ok(rq_submit_wait(queue, note_run, "a", NULL, NULL, 0));
    destroy(queue);
    assert_string_equal(ran(), "a");
}

static void submit_when_there_is_room(void *label)
{
    assert_ok(rq_submit_wait(queue, note_run, label, NULL, NULL, patiently()));
}

static void a_waiting_submit_gets_the_room_of_a_task_that_starts(void)
{
    struct hold hold = {0};
    queue = QUEUE(.capacity = 1);
    assert_ok(rq_queue_pause(queue));
    post(queue, hold_blocked, &hold);
    struct user_thread submitter;
    start_waiter(&submitter, submit_when_there_is_room, "b");
    assert_ok(rq_queue_resume(queue));
    join_thread(&submitter);
    release_and_destroy(&hold, queue);
    assert_string_equal(ran(), "b");
}

static void a_waiting_submit_gets_the_room_of_an_expired_task(void)
{
    rq_task *task = make_full_queue(&(rq_task_opts){.expire_ns = RQ_MS(10)});
    submit_when_there_is_room("b");
    assert_int_equal(outcome(task), RQ_TASK_EXPIRED);
    destroy(queue);
    assert_string_equal(ran(), "b");
}

static void cancelling_everything_lets_in_as_many_submits_as_fit(void)
{
    struct user_thread submitters[3];
    queue = QUEUE(.capacity = COUNT(submitters));
    assert_ok(rq_queue_pause(queue));
    for (size_t i = 0; i < COUNT(submitters); i++)
        post(queue, note_run, "x");
    for (size_t i = 0; i < COUNT(submitters); i++)
        start_waiter(&submitters[i], submit_when_there_is_room, "b");
    assert_returns(rq_queue_cancel_all(queue), COUNT(submitters));
    for (size_t i = 0; i < COUNT(submitters); i++)
        join_thread(&submitters[i]);
    destroy(queue);
    assert_string_equal(ran(), "bbb");
}

static void note_time(void *time)
{
    *(uint64_t *)time = now_ns();
}

static void submit_delayed(void *started)
{
    rq_task_opts opts = {.delay_ns = RQ_MS(20)};
    assert_ok(rq_submit_wait(queue, note_time, started, &opts, NULL, patiently()));
}

static void promise_4_a_delay_counts_from_when_there_is_room(void)
{
    rq_task_release(make_full_queue(NULL));
    uint64_t started = 0;
    struct user_thread submitter;
    start_waiter(&submitter, submit_delayed, &started);
    sleep_ms(20);
    uint64_t still_full = now_ns();
    assert_ok(rq_queue_resume(queue));
    join_thread(&submitter);
    drain(queue);
    assert_in_range(started, still_full + RQ_MS(20), RQ_FOREVER);
    destroy(queue);
}

static void be_turned_away(void *full_queue)
{
    assert_returns(rq_submit_wait(full_queue, note_run, "x", NULL, NULL, patiently()), -ESHUTDOWN);
}

static void closing_turns_a_waiting_submit_away(void)
{
    rq_task_release(make_full_queue(NULL));
    struct user_thread submitter;
    start_waiter(&submitter, be_turned_away, queue);
    assert_ok(rq_queue_close(queue));
    join_thread(&submitter);
    destroy(queue);
    assert_string_equal(ran(), "a");
}

static void destroying_turns_a_waiting_submit_away(void)
{
    rq_task_release(make_full_queue(NULL));
    rq_queue *submitter = new_queue(NULL);
    post(submitter, be_turned_away, queue);
    WAIT_UNTIL(stats_of(RQ_QOS_DEFAULT).parked == 1);
    destroy(queue);
    destroy(submitter);
    assert_string_equal(ran(), "a");
}

enum {
    TIGHT_CAPACITY = 2,
    TASKS_EACH = 1000
};

static void check_the_bound(void *runs)
{
    assert_in_range(rq_queue_count(queue), 0, TIGHT_CAPACITY);
    gate_open(runs);
}

static void push_through(void *runs)
{
    for (int i = 0; i < TASKS_EACH; i++)
        assert_ok(rq_submit_wait(queue, check_the_bound, runs, NULL, NULL, patiently()));
}

static void promise_1_many_producers_squeeze_through_a_tight_queue(void)
{
    struct gate runs = {0};
    queue = QUEUE(.capacity = TIGHT_CAPACITY, .concurrency = 2);
    rq_queue *producing_tasks = QUEUE(.concurrency = 2);
    struct user_thread threads[2];
    for (int i = 0; i < 2; i++) {
        start_thread(&threads[i], push_through, &runs);
        post(producing_tasks, push_through, &runs);
    }
    for (int i = 0; i < 2; i++)
        join_thread(&threads[i]);
    destroy(producing_tasks);
    destroy(queue);
    assert_int_equal(gate_count(&runs), 4 * TASKS_EACH);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ringq_test(promise_1_a_full_queue_refuses_and_calls_nothing_for_the_task),
        ringq_test(promise_3_a_cancel_makes_room_at_once),
        ringq_test(promise_4_a_wait_for_room_never_times_out_early),
        ringq_test(a_past_deadline_still_takes_room_that_is_there),
        ringq_test(a_waiting_submit_gets_the_room_of_a_task_that_starts),
        ringq_test(a_waiting_submit_gets_the_room_of_an_expired_task),
        ringq_test(cancelling_everything_lets_in_as_many_submits_as_fit),
        ringq_test(promise_4_a_delay_counts_from_when_there_is_room),
        ringq_test(closing_turns_a_waiting_submit_away),
        ringq_test(destroying_turns_a_waiting_submit_away),
        ringq_test(promise_1_many_producers_squeeze_through_a_tight_queue),
    };
    return RUN_TESTS(tests);
}
