/* time.c - the clock, delays and expiry. */
#include "support/native.h"

static void the_clock_is_clock_monotonic(void)
{
    uint64_t before = now_ns(), now = rq_now(), later = rq_after(RQ_SEC(5)), after = now_ns();
    assert_in_range(now, before, after);
    assert_in_range(later - 5000000000, now, after);
}

static void times_saturate(void)
{
    assert_int_equal(RQ_US(3), 3000);
    assert_int_equal(RQ_MS(3), 3000000);
    assert_int_equal(RQ_SEC(UINT64_MAX / 1000), RQ_FOREVER);
    assert_int_equal(rq_after(RQ_FOREVER - 1), RQ_FOREVER);
}

/* A task's due time lies between the clock readings around its submit, plus its delay. */
enum {
    TIMED_TASKS = 600
};
static struct timed {
    uint64_t due_from, due_by, started;
    rq_priority priority;
} timed[TIMED_TASKS];
static const struct timed *start_order[TIMED_TASKS];
static _Atomic int starts;

static void note_start(void *arg)
{
    struct timed *task = arg;
    task->started = now_ns();
    start_order[starts++] = task;
}

/* Return: a time by which all are due. */
static uint64_t submit_timed_tasks(rq_queue *queue, bool with_priorities)
{
    struct rng rng = rng_seeded();
    uint64_t all_due = 0;
    for (struct timed *task = timed; task < timed + TIMED_TASKS; task++) {
        uint64_t delay = rng_one_in(&rng, 3) ? 0 : RQ_US(1) * rng_below(&rng, 20000);
        if (with_priorities)
            task->priority = (int)rng_below(&rng, 4) + RQ_PRIORITY_IDLE;
        task->due_from = now_ns() + delay;
        if (delay || task->priority)
            POST(queue, note_start, task, .delay_ns = delay, .priority = task->priority);
        else
            post(queue, note_start, task);
        task->due_by = now_ns() + delay;
        all_due = task->due_by > all_due ? task->due_by : all_due;
        if (rng_one_in(&rng, 30))
            sleep_ms(1); /* so that tasks come due between submits */
    }
    return all_due;
}

static void assert_started_by_priority_then_due_time(void)
{
    assert_int_equal(starts, TIMED_TASKS);
    for (int i = 0; i < TIMED_TASKS; i++) {
        for (int later = i + 1; later < TIMED_TASKS; later++) {
            const struct timed *first = start_order[i], *second = start_order[later];
            assert_true(first->priority >= second->priority);
            if (first->priority == second->priority)
                assert_in_range(first->due_from, 0, second->due_by);
        }
    }
}

static void promise_2_a_running_serial_queue_goes_by_due_time(void)
{
    rq_queue *queue = new_queue(NULL);
    submit_timed_tasks(queue, false);
    drain(queue);
    assert_started_by_priority_then_due_time();
    destroy(queue);
}

static void check_backlog_order(int concurrency)
{
    struct hold hold = {0};
    rq_queue *queue = QUEUE(.concurrency = concurrency);
    occupy(queue, &hold);
    uint64_t all_due = submit_timed_tasks(queue, concurrency > 0);
    WAIT_UNTIL(now_ns() > all_due);
    release_and_destroy(&hold, queue);
    assert_started_by_priority_then_due_time();
}

static void promise_2_a_serial_backlog_goes_by_due_time(void)
{
    check_backlog_order(0);
}

static void promise_2_a_concurrent_backlog_goes_by_priority_then_due_time(void)
{
    check_backlog_order(1);
}

/* So many, and so far off, that the queue puts off sorting them. Every third is cancelled. */
static void check_far_delays(bool has_worker)
{
    static rq_task *handles[TIMED_TASKS * 3 / 2];
    struct rng rng = rng_seeded();
    struct hold hold = {0};
    rq_queue *queue = new_queue(NULL);
    if (!has_worker)
        occupy(queue, &hold);
    struct timed *task = timed;
    for (size_t i = 0; i < TIMED_TASKS * 3 / 2; i++) {
        uint64_t delay = RQ_MS(90) + RQ_US(1) * rng_below(&rng, 60000);
        if (i % 3 == 0) {
            handles[i] = SUBMIT(queue, do_nothing, NULL, .delay_ns = AN_HOUR + delay, .name = "x");
            continue;
        }
        task->due_from = now_ns() + delay;
        POST(queue, note_start, task, .delay_ns = delay);
        task++->due_by = now_ns() + delay;
    }
    assert_returns(rq_queue_count_named(queue, "x"), TIMED_TASKS / 2);
    for (size_t i = 0; i < TIMED_TASKS * 3 / 2; i += 3) {
        if (i % 2)
            assert_ok(rq_task_cancel(handles[i]));
        rq_task_release(handles[i]);
    }
    assert_returns(rq_queue_cancel_named(queue, "x"), TIMED_TASKS / 4);
    if (!has_worker) {
        sleep_ms(150);
        gate_open(&hold.release);
    }
    drain(queue);
    assert_started_by_priority_then_due_time();
    for (int i = 0; i < TIMED_TASKS; i++)
        assert_in_range(timed[i].started, timed[i].due_from, RQ_FOREVER);
    destroy(queue);
}

static void promise_2_many_far_delays_go_by_due_time(void)
{
    check_far_delays(true);
}

static void promise_2_many_far_delays_keep_their_order_while_no_worker_is_free(void)
{
    CONFIGURE(.cpus = 1, .max_threads = 1);
    check_far_delays(false);
}

static void promise_4_no_delayed_task_starts_early(void)
{
    rq_queue *queue = QUEUE(.concurrency = 4);
    submit_timed_tasks(queue, true);
    drain(queue);
    for (int i = 0; i < TIMED_TASKS; i++)
        assert_in_range(timed[i].started, timed[i].due_from, RQ_FOREVER);
    destroy(queue);
}

static void promise_4_enormous_delays_and_expiries_do_not_wrap(void)
{
    rq_queue *queue = QUEUE(.on_drop = note_drop);
    POST(queue, note_run, "x", .delay_ns = RQ_FOREVER);
    POST(queue, note_run, "x", .delay_ns = RQ_FOREVER - 1, .expire_ns = RQ_SEC(1));
    POST(queue, note_run, "x", .delay_ns = (uint64_t)INT64_MAX + 1);
    rq_task *task = SUBMIT(queue, note_run, "a", .delay_ns = RQ_MS(5), .expire_ns = RQ_FOREVER - 1);
    assert_int_equal(outcome(task), RQ_TASK_DONE);
    assert_returns(rq_queue_count(queue), 3);
    destroy(queue);
    assert_string_equal(ran(), "a");
    assert_string_equal(dropped(), "xxx");
}

static void a_nearer_delay_is_not_held_up_by_a_farther_one(void)
{
    rq_queue *queue = new_queue(NULL), *other = new_queue(NULL);
    POST(queue, do_nothing, NULL, .delay_ns = AN_HOUR);
    for (int i = 0; i < 4; i++) {
        sleep_ms(10); /* whoever keeps time falls asleep until the far one */
        rq_task *near = SUBMIT(i % 2 ? queue : other, do_nothing, NULL, .delay_ns = RQ_MS(1));
        assert_int_equal(outcome(near), RQ_TASK_DONE);
    }
    destroy(queue);
    destroy(other);
}

static void cancelling_the_nearest_delay_keeps_the_next(void)
{
    rq_queue *queue = new_queue(NULL);
    rq_task *first = SUBMIT(queue, do_nothing, NULL, .delay_ns = RQ_MS(10));
    rq_task *second = SUBMIT(queue, do_nothing, NULL, .delay_ns = RQ_MS(20));
    bool won = rq_task_cancel(first) == 0;
    assert_int_equal(outcome(first), won ? RQ_TASK_CANCELLED : RQ_TASK_DONE);
    assert_int_equal(outcome(second), RQ_TASK_DONE);
    destroy(queue);
}

static void a_task_expires_while_the_one_before_it_still_runs(void)
{
    struct hold hold = {0};
    rq_queue *queue = QUEUE(.on_drop = note_drop);
    occupy(queue, &hold);
    post(queue, note_run, "a");
    rq_task *task = SUBMIT(queue, note_run, "x", .expire_ns = RQ_MS(1));
    POST(queue, note_run, "b", .expire_ns = AN_HOUR);
    assert_int_equal(outcome(task), RQ_TASK_EXPIRED);
    assert_string_equal(dropped(), "x");
    assert_returns(rq_queue_count(queue), 2);
    release_and_destroy(&hold, queue);
    assert_string_equal(ran(), "ab");
}

static void promise_4_expiry_counts_from_the_due_time_also_while_paused(void)
{
    rq_queue *queue = new_queue(NULL);
    assert_ok(rq_queue_pause(queue));
    uint64_t earliest = now_ns() + RQ_MS(30) + RQ_MS(20);
    rq_task *task = SUBMIT(queue, do_nothing, timed, .delay_ns = RQ_MS(30), .expire_ns = RQ_MS(20),
                           .on_drop = note_start);
    assert_int_equal(outcome(task), RQ_TASK_EXPIRED);
    assert_in_range(timed[0].started, earliest, RQ_FOREVER);
    destroy(queue);
}

static void an_overdue_task_is_not_run_when_a_worker_gets_there_first(void)
{
    /* The only worker is held, so nothing can act on the expiry before the task's turn. */
    CONFIGURE(.cpus = 1, .max_threads = 1);
    struct hold hold = {0};
    rq_queue *queue = new_queue(NULL);
    occupy(queue, &hold);
    rq_task *task = SUBMIT(queue, note_run, "x", .expire_ns = RQ_MS(1));
    sleep_ms(2);
    gate_open(&hold.release);
    assert_int_equal(outcome(task), RQ_TASK_EXPIRED);
    destroy(queue);
    assert_string_equal(ran(), "");
}

static void a_task_that_has_started_does_not_expire(void)
{
    rq_queue *queue = new_queue(NULL);
    struct hold hold = {0};
    for (uint64_t expiry = RQ_MS(10); !gate_is_open(&hold.started); expiry *= 2) {
        rq_task *task = SUBMIT(queue, hold_blocked, &hold, .expire_ns = expiry);
        /* On a slow machine it may rightly expire before it starts. */
        int result = rq_task_wait(task, rq_after(2 * expiry));
        WAIT_UNTIL(gate_is_open(&hold.started) || rq_task_state_get(task) == RQ_TASK_EXPIRED);
        if (gate_is_open(&hold.started)) {
            assert_returns(result, -ETIMEDOUT);
            gate_open(&hold.release);
        }
        assert_int_equal(outcome(task),
                         gate_is_open(&hold.started) ? RQ_TASK_DONE : RQ_TASK_EXPIRED);
    }
    destroy(queue);
}

static void an_expired_tasks_on_drop_runs_on_a_worker(void)
{
    int tid = 0;
    rq_queue *queue = QUEUE(.qos = RQ_QOS_UTILITY, .on_drop = note_thread);
    assert_ok(rq_queue_pause(queue));
    assert_int_equal(outcome(SUBMIT(queue, do_nothing, &tid, .expire_ns = 1)), RQ_TASK_EXPIRED);
    assert_contains(thread_name(tid).text, "rq-utility-");
    destroy(queue);
}

/* The queue is paused, so every cancel wins, whether its task is still delayed or has come due.
 * Delays come in rising, falling and random runs, which give the heap different shapes. */
static void promise_2_random_cancels_leave_the_other_delays_in_order(void)
{
    static rq_task *handles[TIMED_TASKS];
    struct rng rng = rng_seeded();
    rq_queue *queue = new_queue(NULL);
    assert_ok(rq_queue_pause(queue));
    unsigned delay_us = 0, step_us = 0;
    for (int round = 0; round < 10 * TIMED_TASKS; round++) {
        unsigned i = round < TIMED_TASKS ? (unsigned)round : rng_below(&rng, TIMED_TASKS);
        if (handles[i]) {
            assert_ok(rq_task_cancel(handles[i]));
            assert_int_equal(outcome(handles[i]), RQ_TASK_CANCELLED);
        }
        if (rng_one_in(&rng, 20))
            step_us = (unsigned[]){0, 50, 30000 - 50, 7919}[rng_below(&rng, 4)];
        delay_us = (delay_us + step_us) % 30000;
        uint64_t delay = 1 + RQ_US(1) * delay_us;
        timed[i].due_from = now_ns() + delay;
        handles[i] = SUBMIT(queue, note_start, &timed[i], .delay_ns = delay);
        timed[i].due_by = now_ns() + delay;
        if (rng_one_in(&rng, 300))
            sleep_ms(1);
    }
    assert_ok(rq_queue_resume(queue));
    for (int i = 0; i < TIMED_TASKS; i++) {
        assert_int_equal(outcome(handles[i]), RQ_TASK_DONE);
        assert_in_range(timed[i].started, timed[i].due_from, RQ_FOREVER);
    }
    assert_started_by_priority_then_due_time();
    destroy(queue);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ringq_test(the_clock_is_clock_monotonic),
        ringq_test(times_saturate),
        ringq_test(promise_2_a_running_serial_queue_goes_by_due_time),
        ringq_test(promise_2_a_serial_backlog_goes_by_due_time),
        ringq_test(promise_2_a_concurrent_backlog_goes_by_priority_then_due_time),
        ringq_test(promise_2_many_far_delays_go_by_due_time),
        ringq_test(promise_2_many_far_delays_keep_their_order_while_no_worker_is_free),
        ringq_test(promise_4_no_delayed_task_starts_early),
        ringq_test(promise_4_enormous_delays_and_expiries_do_not_wrap),
        ringq_test(a_nearer_delay_is_not_held_up_by_a_farther_one),
        ringq_test(cancelling_the_nearest_delay_keeps_the_next),
        ringq_test(a_task_expires_while_the_one_before_it_still_runs),
        ringq_test(promise_4_expiry_counts_from_the_due_time_also_while_paused),
        ringq_test(an_overdue_task_is_not_run_when_a_worker_gets_there_first),
        ringq_test(a_task_that_has_started_does_not_expire),
        ringq_test(an_expired_tasks_on_drop_runs_on_a_worker),
        ringq_test(promise_2_random_cancels_leave_the_other_delays_in_order),
    };
    return RUN_TESTS(tests);
}
