/* work.c - how a stop reaches jobs, batches and timers. */
#include "work/batch_support.h"
#include "work/job_fixture.h"

#include <stdatomic.h>

#define SCOPE(...) assert_ok(rq_scope_create(&scope, &(rq_scope_opts){__VA_ARGS__}))
#define TIMER(queue, fn, ...) \
    assert_ok(rq_timer_start(queue, fn, &hold, &(rq_timer_opts){__VA_ARGS__}, &timer))

static rq_scope *scope;
static rq_timer *timer;
static rq_job_id the_job;
static struct hold hold;
static struct gate asleep, stopped, called_back;

static void sleep_until_cancelled(void *unused)
{
    (void)unused;
    gate_open(&asleep);
    assert_returns(rq_sleep(AN_HOUR), -ECANCELED);
    assert_true(rq_current_is_asked_to_stop());
    gate_open(&stopped);
}

/* It opens each of the two gates twice. */
static void sleep_with_a_child(void *unused)
{
    assert_ok(rq_spawn_with(sleep_until_cancelled, NULL, NULL, NULL));
    sleep_until_cancelled(unused);
}

static int sleepy_step(rq_job *job, void *unused)
{
    sleep_with_a_child(unused);
    assert_true(rq_job_is_asked_to_stop(job));
    return -ECANCELED;
}

static void expect_no_stop(void *unused)
{
    (void)unused;
    assert_false(rq_current_is_asked_to_stop());
    assert_ok(rq_sleep(1));
    gate_open(&called_back);
}

static void never_called(void *unused)
{
    (void)unused;
    give_up("stopped work has started");
}

static void destroy_scope(void *unused)
{
    (void)unused;
    assert_ok(rq_scope_destroy(scope));
}

static void cancel_the_job(void *unused)
{
    (void)unused;
    assert_ok(rq_job_cancel(dispatcher, the_job));
}

static void a_job_cancel_stops_the_step_and_its_children_but_no_other_job(void)
{
    for (unsigned fibers = 0; fibers < 2; fibers++) {
        DISPATCHER(.concurrency = 1, .fibers = fibers);
        rq_job_id id = JOB(STEPS({.fn = sleepy_step, .retries = 3}), .free_arg = expect_no_stop);
        gate_wait_count(&asleep, 2 * fibers + 2);
        assert_returns(rq_job_cancel(dispatcher, id), -EBUSY);
        rq_job_status end = end_of(id);
        assert_int_equal(end.state, RQ_JOB_CANCELLED);
        assert_int_equal(end.failures, 1);
        assert_int_equal(end.error, -ECANCELED);
        gate_wait_count(&stopped, 2 * fibers + 2);
        assert_int_equal(end_of(JOB(STEP(fail_with_eio))).state, RQ_JOB_FAILED);
        destroy_dispatcher();
    }
    assert_int_equal(gate_count(&called_back), 2);
}

static rq_job_id back_off_in_scope(void)
{
    rq_job_id id = JOB(STEPS({.fn = fail_with_eio, .retries = 1, .backoff_ns = AN_HOUR}),
                       .free_arg = expect_no_stop, .scope = scope);
    rq_job_status status;
    WAIT_UNTIL((status = status_of(id)).state != RQ_JOB_RUNNING &&
               (status.failures || status.state != RQ_JOB_WAITING));
    return id;
}

static void a_scope_ends_its_jobs_wherever_they_are(void)
{
    SCOPE();
    DISPATCHER(.concurrency = 1);
    rq_job_id ids[5] = {back_off_in_scope()};
    ids[1] = JOB(STEP(sleepy_step), .free_arg = expect_no_stop, .scope = scope);
    gate_wait_count(&asleep, 2);
    rq_job_opts later = {STEP(note_step), .arg = "x", .free_arg = expect_no_stop, .scope = scope};
    ids[2] = submit_job(&later);
    later.delay_ns = AN_HOUR;
    ids[3] = submit_job(&later);
    assert_returns(rq_scope_wait(scope, 0), -ETIMEDOUT);
    assert_ok(rq_scope_cancel(scope));
    ids[4] = submit_job(&later);
    destroy_scope(NULL);
    assert_int_equal(gate_count(&called_back), COUNT(ids));
    assert_int_equal(gate_count(&stopped), 2);
    for (size_t i = 0; i < COUNT(ids); i++)
        assert_int_equal(status_of(ids[i]).state, RQ_JOB_CANCELLED);
    assert_string_equal(ran(), "");
    destroy_dispatcher();
}

static void a_scopes_deadline_ends_a_back_off_and_expires_an_unstarted_job(void)
{
    DISPATCHER(.concurrency = 1);
    SCOPE(.deadline_ns = rq_after(RQ_MS(100)));
    rq_job_id delayed = JOB(STEP(succeed), .delay_ns = AN_HOUR, .scope = scope);
    rq_job_status end = end_of(back_off_in_scope());
    assert_int_equal(end.state, end.failures ? RQ_JOB_CANCELLED : RQ_JOB_EXPIRED);
    assert_int_equal(end_of(delayed).state, RQ_JOB_EXPIRED);
    destroy_scope(NULL);
    destroy_dispatcher();
}

static void a_stopped_job_starts_no_further_step(void)
{
    SCOPE();
    DISPATCHER(.concurrency = 1);
    rq_job_id id = JOB(STEPS({.fn = hold_step}, {.fn = succeed}), .arg = &hold, .scope = scope);
    gate_wait(&hold.started);
    assert_ok(rq_scope_cancel(scope));
    gate_open(&hold.release);
    destroy_scope(NULL);
    assert_int_equal(status_of(id).state, RQ_JOB_CANCELLED);
    assert_int_equal(status_of(id).step, 1);
    destroy_dispatcher();
}

/* @end_it runs a callback that blocks in the hold. */
static void assert_scope_awaits_callback(rq_fn end_it)
{
    struct user_thread thread;
    start_thread(&thread, end_it, NULL);
    gate_wait(&hold.started);
    assert_ok(rq_scope_cancel(scope));
    assert_returns(rq_scope_wait(scope, rq_after(RQ_MS(GRACE_MS))), -ETIMEDOUT);
    gate_open(&hold.release);
    destroy_scope(NULL);
    join_thread(&thread);
}

static void a_scope_awaits_the_callbacks_of_a_job_that_a_thread_cancels(void)
{
    SCOPE();
    DISPATCHER(.concurrency = 1);
    the_job = JOB(STEP(succeed), .arg = &hold, .free_arg = hold_blocked, .delay_ns = AN_HOUR,
                  .scope = scope);
    assert_scope_awaits_callback(cancel_the_job);
    destroy_dispatcher();
}

static void stop_the_timer(void *unused)
{
    (void)unused;
    assert_ok(rq_timer_stop(timer, patiently()));
    rq_timer_release(timer);
}

static void callbacks_and_units_may_destroy_their_scope(void)
{
    DISPATCHER(.concurrency = 1);
    SCOPE();
    end_of(JOB(STEP(succeed), .free_arg = destroy_scope, .scope = scope));
    SCOPE();
    the_job = JOB(STEP(succeed), .free_arg = destroy_scope, .delay_ns = AN_HOUR, .scope = scope);
    cancel_the_job(NULL);
    destroy_dispatcher();

    rq_queue *queue = QUEUE();
    SCOPE();
    TIMER(queue, never_called, .delay_ns = AN_HOUR, .on_end = destroy_scope, .scope = scope);
    stop_the_timer(NULL);
    destroy(queue);

    for (int is_inline = 0; is_inline < 2; is_inline++) {
        SCOPE();
        rq_batch *batch = BATCH(.concurrency = 1, .run_inline = is_inline, .scope = scope);
        add_call(batch, destroy_scope, NULL);
        add_call(batch, never_called, NULL);
        finish(batch, -ECANCELED);
    }
}

static void outlast_the_stop(void *unused)
{
    gate_open(&hold.started);
    gate_wait_count(&stopped, 4);
    expect_no_stop(unused);
}

static void a_shutdown_stops_steps_and_units_late_and_reports_the_job(void)
{
    DISPATCHER(.concurrency = 1);
    rq_job_id id = JOB(STEPS({.fn = sleepy_step, .retries = 1}), .free_arg = expect_no_stop);
    rq_batch *batch = BATCH();
    add_call(batch, sleep_with_a_child, NULL);
    rq_batch *spared = BATCH(.scope = rq_scope_never());
    add_call(spared, outlast_the_stop, NULL);
    gate_wait(&hold.started);
    gate_wait_count(&asleep, 4);
    assert_returns(rq_shutdown(rq_after(RQ_MS(300))), -ETIMEDOUT);
    gate_wait_count(&stopped, 4);
    finish(spared, 0);
    assert_int_equal(end_of(id).state, RQ_JOB_CANCELLED);
    finish(batch, 0);
    destroy_dispatcher();
}

static bool on_unit_done(rq_batch *batch, const rq_unit_outcome *outcome, void *unused)
{
    (void)batch, (void)outcome;
    expect_no_stop(unused);
    return true;
}

static void tear_down(void *state, void *unused)
{
    (void)state;
    expect_no_stop(unused);
}

static void finish_batch(void *batch)
{
    finish(batch, 0);
}

static void asking_a_batch_stops_running_and_later_units_and_their_children(void)
{
    assert_returns(rq_batch_ask_to_stop(NULL), -EINVAL);
    for (unsigned is_inline = 0; is_inline < 2; is_inline++) {
        rq_batch *batch = BATCH(.concurrency = 1, .run_inline = is_inline, .on_done = on_unit_done);
        add_call(batch, sleep_with_a_child, NULL);
        add_call(batch, sleep_until_cancelled, NULL);
        struct user_thread waiter;
        start_thread(&waiter, finish_batch, batch);
        gate_wait_count(&asleep, 3 * is_inline + 2);
        assert_ok(rq_batch_ask_to_stop(batch));
        join_thread(&waiter);
        gate_wait_count(&stopped, 3 * is_inline + 3);
    }
    assert_int_equal(gate_count(&called_back), 4);
}

static void a_scope_stops_running_units_and_drops_the_rest(void)
{
    SCOPE();
    rq_batch *batch = BATCH(.concurrency = 1, .scope = scope);
    assert_ok(rq_scope_wait(scope, 0));
    add_call(batch, open_gate, &called_back);
    assert_ok(rq_scope_wait(scope, patiently()));
    assert_true(gate_is_open(&called_back));

    add_call(batch, sleep_with_a_child, NULL);
    add_call(batch, never_called, NULL);
    gate_wait_count(&asleep, 2);
    assert_returns(rq_scope_wait(scope, 0), -ETIMEDOUT);
    destroy_scope(NULL);
    assert_int_equal(gate_count(&stopped), 2);
    assert_int_equal(progress_of(batch).done, 3);
    add_call(batch, never_called, NULL);
    assert_int_equal(progress_of(batch).dropped, 2);
    finish(batch, -ECANCELED);
}

static void a_stop_drops_the_units_of_a_batch_that_cannot_start_them(void)
{
    for (int has_deadline = 0; has_deadline < 2; has_deadline++) {
        SCOPE(.deadline_ns = has_deadline ? rq_after(RQ_MS(50)) : 0);
        rq_batch *paused = BATCH(.scope = scope), *busy = BATCH(.concurrency = 1, .scope = scope);
        struct hold worker = {0};
        assert_ok(rq_batch_pause(paused));
        add_call(paused, never_called, NULL);
        add_call(busy, hold_blocked, &worker);
        add_call(busy, never_called, NULL);
        WAIT_UNTIL(gate_is_open(&worker.started) || progress_of(busy).dropped);
        if (!has_deadline)
            assert_ok(rq_scope_cancel(scope));
        assert_true(next_outcome(paused).dropped);
        assert_true(next_outcome(busy).dropped);
        gate_open(&worker.release);
        destroy_scope(NULL);
        finish(paused, -ECANCELED);
        finish(busy, -ECANCELED);
    }
}

static void a_batch_in_a_scope_does_not_hold_up_a_shutdown(void)
{
    SCOPE();
    rq_batch *batch = BATCH(.scope = scope);
    add_number(batch, return_number, 0);
    assert_ok(rq_shutdown(RQ_FOREVER));
    finish(batch, 0);
    destroy_scope(NULL);
}

static int stop_error;

static void submit_to_full_dispatcher(void *unused)
{
    (void)unused;
    assert_returns(rq_job_submit_wait(dispatcher, &(rq_job_opts){STEP(succeed)}, NULL, RQ_FOREVER),
                   stop_error);
    uint64_t deadline = rq_after(RQ_MS(5));
    assert_returns(rq_job_wait(dispatcher, the_job, NULL, deadline), -ETIMEDOUT);
    assert_true(now_ns() >= deadline);
}

static void add_to_full_batch(void *batch)
{
    assert_returns(
        rq_batch_add_wait(batch, return_number, &(int){0}, sizeof(int), NULL, RQ_FOREVER),
        stop_error);
    assert_ok(rq_batch_resume(batch));
    finish(batch, 0);
}

static void wait_for_room_in_scope(void *batch)
{
    assert_ok(rq_scope_run(scope, batch ? add_to_full_batch : submit_to_full_dispatcher, batch));
}

static void a_stop_ends_waits_for_room_but_not_for_outcomes(void)
{
    DISPATCHER(.capacity = 1);
    the_job = JOB(STEP(succeed), .delay_ns = AN_HOUR);
    for (int has_deadline = 0; has_deadline < 2; has_deadline++) {
        rq_batch *batch = BATCH(.capacity = 1, .on_done = on_unit_done, .tear_down = tear_down);
        assert_ok(rq_batch_pause(batch));
        add_number(batch, return_number, 0);
        stop_error = has_deadline ? -ETIMEDOUT : -ECANCELED;
        SCOPE(.deadline_ns = has_deadline ? rq_after(RQ_MS(50)) : 0);
        struct user_thread threads[2];
        for (int i = 0; i < 2; i++)
            (has_deadline ? start_thread : start_waiter)(&threads[i], wait_for_room_in_scope,
                                                         i ? batch : NULL);
        if (!has_deadline)
            assert_ok(rq_scope_cancel(scope));
        for (int i = 0; i < 2; i++)
            join_thread(&threads[i]);
        destroy_scope(NULL);
    }
    assert_int_equal(gate_count(&called_back), 4);
    assert_int_equal(counts_now().waiting, 1);
    destroy_dispatcher();
}

static void a_scope_ends_its_timers_and_awaits_their_calls(void)
{
    rq_queue *queue = QUEUE();
    SCOPE();
    TIMER(queue, sleep_with_a_child, .period_ns = 1, .on_end = expect_no_stop, .scope = scope);
    rq_timer_release(timer);
    TIMER(queue, never_called, .delay_ns = AN_HOUR, .on_end = expect_no_stop, .scope = scope);
    gate_wait_count(&asleep, 2);
    destroy_scope(NULL);
    assert_int_equal(gate_count(&stopped), 2);
    assert_int_equal(gate_count(&called_back), 2);
    stop_the_timer(NULL);

    SCOPE(.deadline_ns = rq_after(RQ_MS(20)));
    TIMER(queue, do_nothing, .period_ns = AN_HOUR, .on_end = expect_no_stop, .scope = scope);
    assert_ok(rq_scope_wait(scope, patiently()));
    assert_int_equal(gate_count(&called_back), 3);
    destroy_scope(NULL);
    stop_the_timer(NULL);
    destroy(queue);
}

static void a_scope_awaits_the_end_of_a_timer_that_a_thread_stops(void)
{
    rq_queue *queue = QUEUE();
    SCOPE();
    TIMER(queue, never_called, .delay_ns = AN_HOUR, .on_end = hold_blocked, .scope = scope);
    assert_scope_awaits_callback(stop_the_timer);
    destroy(queue);
}

static void outlast_the_timer(void *unused)
{
    gate_wait(&hold.release);
    expect_no_stop(unused);
}

static void spawn_a_survivor(void *unused)
{
    assert_ok(rq_spawn_with(outlast_the_timer, unused, NULL, NULL));
}

static void the_end_of_a_timer_does_not_stop_what_its_call_spawned(void)
{
    rq_queue *queue = QUEUE();
    TIMER(queue, spawn_a_survivor, .delay_ns = 0);
    destroy(queue);
    gate_open(&hold.release);
    gate_wait(&called_back);
    stop_the_timer(NULL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ringq_test(a_job_cancel_stops_the_step_and_its_children_but_no_other_job),
        ringq_test(a_scope_ends_its_jobs_wherever_they_are),
        ringq_test(a_scopes_deadline_ends_a_back_off_and_expires_an_unstarted_job),
        ringq_test(a_stopped_job_starts_no_further_step),
        ringq_test(a_scope_awaits_the_callbacks_of_a_job_that_a_thread_cancels),
        ringq_test(callbacks_and_units_may_destroy_their_scope),
        ringq_test(a_shutdown_stops_steps_and_units_late_and_reports_the_job),
        ringq_test(asking_a_batch_stops_running_and_later_units_and_their_children),
        ringq_test(a_scope_stops_running_units_and_drops_the_rest),
        ringq_test(a_stop_drops_the_units_of_a_batch_that_cannot_start_them),
        ringq_test(a_batch_in_a_scope_does_not_hold_up_a_shutdown),
        ringq_test(a_stop_ends_waits_for_room_but_not_for_outcomes),
        ringq_test(a_scope_ends_its_timers_and_awaits_their_calls),
        ringq_test(a_scope_awaits_the_end_of_a_timer_that_a_thread_stops),
        ringq_test(the_end_of_a_timer_does_not_stop_what_its_call_spawned),
    };
    return RUN_TESTS(tests);
}
