/* job_control.c - cancels, waits, callbacks, the two bounds, and destruction. */
#include "job_fixture.h"

#include <string.h>

static rq_job_id subject;

static void cancelling_a_waiting_job_calls_back_at_once_and_runs_nothing(void)
{
    struct hold hold = {0};
    DISPATCHER(.concurrency = 1);
    rq_job_id retrying = back_off_for_long("c");
    occupy_dispatcher(&hold);
    rq_job_id ids[] = {JOB(STEP(note_step), .arg = "a", .free_arg = note_drop),
                       JOB(STEP(note_step), .arg = "b", .free_arg = note_drop, .delay_ns = AN_HOUR),
                       retrying};
    for (size_t i = 0; i < COUNT(ids); i++) {
        assert_ok(rq_job_cancel(dispatcher, ids[i]));
        assert_int_equal(status_of(ids[i]).state, RQ_JOB_CANCELLED);
        assert_returns(rq_job_cancel(dispatcher, ids[i]), -EALREADY);
    }
    assert_string_equal(dropped(), "abc");
    assert_int_equal(status_of(retrying).error, -EIO);
    assert_returns(rq_job_cancel(dispatcher, (rq_job_id){0}), -ENOENT);
    gate_open(&hold.release);
    destroy_dispatcher();
    assert_string_equal(ran(), "");
    assert_string_equal(dropped(), "abc");
}

static int cancel_own_job(rq_job *job, void *result)
{
    assert_false(rq_job_is_asked_to_stop(job));
    assert_returns(rq_job_cancel(dispatcher, rq_job_id_get(job)), -EBUSY);
    assert_true(rq_job_is_asked_to_stop(job));
    return result ? *(int *)result : 0;
}

static void a_cancel_during_a_step_stops_only_what_was_still_to_come(void)
{
    int error = -EIO;
    DISPATCHER(.concurrency = 1);
    rq_job_status end = end_of(JOB(STEPS({.fn = cancel_own_job}, {.fn = fail_with_eio})));
    assert_int_equal(end.state, RQ_JOB_CANCELLED);
    assert_int_equal(end.step, 1);
    end = end_of(JOB(STEPS({.fn = cancel_own_job, .retries = 1}), .arg = &error));
    assert_int_equal(end.state, RQ_JOB_CANCELLED);
    assert_int_equal(end_of(JOB(STEP(cancel_own_job))).state, RQ_JOB_COMPLETED);
    end = end_of(JOB(STEP(cancel_own_job), .arg = &error));
    assert_int_equal(end.state, RQ_JOB_CANCELLED);
    assert_int_equal(end.error, -EIO);
    destroy_dispatcher();
}

static void cancelling_all_waiting_jobs_spares_the_running(void)
{
    struct hold hold = {0};
    DISPATCHER(.concurrency = 1);
    back_off_for_long("a");
    rq_job_id running = occupy_dispatcher(&hold);
    JOB(STEP(note_step), .arg = "x");
    JOB(STEP(note_step), .arg = "x", .expire_ns = AN_HOUR);
    assert_ok(rq_job_cancel(dispatcher, JOB(STEP(note_step), .arg = "x")));
    assert_int_equal(rq_dispatcher_cancel_all(dispatcher), 3);
    assert_int_equal(counts_now().cancelled, 4);
    gate_open(&hold.release);
    assert_int_equal(end_of(running).state, RQ_JOB_COMPLETED);
    destroy_dispatcher();
    assert_string_equal(ran(), "");
}

static void cancelled_jobs_do_not_pile_up_in_a_stuck_dispatcher(void)
{
    skip_under_asan("its quarantine keeps freed memory");
    struct hold hold = {0};
    DISPATCHER(.concurrency = 1, .keep = 1);
    occupy_dispatcher(&hold);
    size_t before = 0;
    for (int i = 0; i < 45000; i++) {
        assert_ok(rq_job_cancel(dispatcher, JOB(STEP(succeed))));
        if (i == 5000)
            before = process_bytes("VmRSS");
    }
    assert_true(process_bytes("VmRSS") < before + 4000000); /* they would take 8 MB */
    gate_open(&hold.release);
    destroy_dispatcher();
}

static void hold_in_callback(const rq_job_status *status, void *hold)
{
    assert_int_equal(status->state, RQ_JOB_COMPLETED);
    hold_blocked(hold);
}

static void a_lookup_shows_the_outcome_before_the_callbacks_and_a_wait_after(void)
{
    struct hold hold = {0};
    DISPATCHER(.concurrency = 1);
    rq_job_id id = JOB(STEP(succeed), .arg = &hold, .on_done = hold_in_callback);
    gate_wait(&hold.started);
    assert_int_equal(status_of(id).state, RQ_JOB_COMPLETED);
    assert_returns(rq_job_wait(dispatcher, id, NULL, rq_after(RQ_MS(2))), -ETIMEDOUT);
    gate_open(&hold.release);
    end_of(id);
    destroy_dispatcher();
}

static void the_latest_finished_jobs_and_older_failures_are_remembered(void)
{
    enum {
        KEEP = 400
    };
    static rq_job_id ids[10 * KEEP];
    DISPATCHER(.concurrency = 1, .keep = KEEP);
    rq_job_id unfinished = JOB(STEP(succeed), .delay_ns = AN_HOUR);
    for (size_t i = 0; i < COUNT(ids); i++)
        ids[i] = i % 20 ? JOB(STEP(succeed)) : JOB(STEP(fail_with_eio));
    end_of(ids[COUNT(ids) - 1]);
    end_of(JOB(STEP(succeed))); /* the worker has by now done its forgetting for the others */
    for (size_t i = 0; i < COUNT(ids); i++) {
        size_t age = COUNT(ids) - i;
        if (age < KEEP || i % 20 == 0)
            assert_int_equal(status_of(ids[i]).state, i % 20 ? RQ_JOB_COMPLETED : RQ_JOB_FAILED);
        else if (age > KEEP + KEEP / 4)
            assert_int_equal(status_of(ids[i]).state, RQ_JOB_UNKNOWN);
    }
    assert_returns(rq_job_wait(dispatcher, ids[1], NULL, RQ_FOREVER), -ENOENT);
    assert_int_equal(status_of(unfinished).state, RQ_JOB_WAITING);
    destroy_dispatcher();
}

static void a_failure_that_nobody_has_seen_is_logged_before_it_is_forgotten(void)
{
    char text[RQ_JOB_ID_TEXT_SIZE];
    DISPATCHER(.concurrency = 1, .keep = 1, .capacity = 10);
    capture_begin();
    rq_job_id unseen = JOB(STEP(fail_with_eio)), seen = JOB(STEP(fail_with_eio));
    end_of(seen);
    rq_job_id unseen_at_the_end = JOB(STEP(fail_with_eio));
    end_of(JOB(STEP(succeed))); /* failures do not push a new success out */
    WAIT_UNTIL(captured(rq_job_id_format(unseen, text)));
    destroy_dispatcher();
    const char *log = capture_end();
    assert_contains(log, rq_job_id_format(unseen_at_the_end, text));
    assert_null(strstr(log, rq_job_id_format(seen, text)));
}

static void the_bound_on_records_holds_after_every_job(void)
{
    enum {
        KEEP = 80,
        MOST = KEEP + KEEP / 4
    };
    static rq_job_id ids[12 * KEEP];
    DISPATCHER(.concurrency = 1, .keep = KEEP);
    size_t submitted = 0;
    for (size_t i = 0; i < COUNT(ids); i++) {
        /* First in step with the cancels, and then all at once. */
        while (submitted < (i < COUNT(ids) / 2 ? i + 1 : COUNT(ids)))
            ids[submitted++] = JOB(STEP(succeed), .delay_ns = AN_HOUR);
        assert_ok(rq_job_cancel(dispatcher, ids[i]));
        if (i >= MOST) {
            assert_int_equal(status_of(ids[i + 1 - KEEP]).state, RQ_JOB_CANCELLED);
            assert_int_equal(status_of(ids[i - MOST]).state, RQ_JOB_UNKNOWN);
        }
    }
    destroy_dispatcher();
}

static void a_forgotten_job_does_not_lend_its_place_in_line_to_a_new_one(void)
{
    struct hold hold = {0};
    DISPATCHER(.concurrency = 1, .keep = 80);
    occupy_dispatcher(&hold);
    for (int i = 0; i < 300; i++) {
        assert_ok(rq_job_cancel(dispatcher, JOB(STEP(succeed))));
        JOB(STEP(succeed), .delay_ns = AN_HOUR);
    }
    gate_open(&hold.release);
    end_of(JOB(STEP(succeed)));
    assert_int_equal(counts_now().waiting, 300);
    destroy_dispatcher();
}

static void await_failure(void *unused)
{
    (void)unused;
    assert_string_equal(end_of(subject).message, "attempt 1");
}

static void a_waiter_gets_the_outcome_of_a_job_that_is_forgotten_meanwhile(void)
{
    struct hold hold = {0};
    struct user_thread waiters[4];
    DISPATCHER(.concurrency = 1, .keep = 1);
    occupy_dispatcher(&hold);
    subject = JOB(STEP(fail_with_eio));
    for (int i = 0; i < 10; i++)
        JOB(STEP(succeed));
    for (size_t i = 0; i < COUNT(waiters); i++)
        start_waiter(&waiters[i], await_failure, NULL);
    gate_open(&hold.release);
    destroy_dispatcher();
    for (size_t i = 0; i < COUNT(waiters); i++)
        join_thread(&waiters[i]);
}

static void submit_patiently(void *result)
{
    rq_job_opts job = {STEP(note_step), .arg = "w"};
    assert_returns(rq_job_submit_wait(dispatcher, &job, NULL, patiently()), *(int *)result);
}

static void a_full_dispatcher_refuses_until_a_job_is_cancelled_or_starts(void)
{
    struct hold hold = {0};
    struct user_thread submitters[2];
    DISPATCHER(.concurrency = 1, .capacity = 2);
    rq_job_id retrying = back_off_for_long("a");
    occupy_dispatcher(&hold);
    JOB(STEP(note_step), .arg = "b");
    rq_job_opts job = {STEP(note_step), .arg = "x", .free_arg = note_drop};
    assert_refused(rq_job_submit(dispatcher, &job, NULL), -EAGAIN, "full");
    assert_returns(rq_job_submit_wait(dispatcher, &job, NULL, rq_after(RQ_MS(2))), -ETIMEDOUT);

    int accepted = 0;
    for (size_t i = 0; i < COUNT(submitters); i++)
        start_waiter(&submitters[i], submit_patiently, &accepted);
    assert_ok(rq_job_cancel(dispatcher, retrying));
    join_thread(&submitters[0]);
    gate_open(&hold.release);
    join_thread(&submitters[1]);
    destroy_dispatcher();
    assert_string_equal(ran(), "bww");
    assert_string_equal(dropped(), "a");
}

static void expect_every_wait_to_be_refused(rq_job_id own)
{
    rq_job_id later = JOB(STEP(succeed), .delay_ns = AN_HOUR);
    assert_returns(rq_job_wait(dispatcher, own, NULL, RQ_FOREVER), -EDEADLK);
    assert_returns(rq_job_wait(dispatcher, later, NULL, RQ_FOREVER), -EDEADLK);
    assert_returns(rq_dispatcher_drain(dispatcher, RQ_FOREVER), -EDEADLK);
    submit_patiently(&(int){-EDEADLK});
    assert_ok(rq_job_cancel(dispatcher, later));
}

static int wait_in_vain(rq_job *job, void *unused)
{
    (void)unused;
    expect_every_wait_to_be_refused(rq_job_id_get(job));
    return 0;
}

static void wait_in_vain_when_done(const rq_job_status *status, void *label)
{
    expect_every_wait_to_be_refused(status->id);
    note_run(label);
}

static void the_only_running_step_may_not_wait_for_its_dispatcher(void)
{
    DISPATCHER(.concurrency = 1, .capacity = 1);
    assert_int_equal(end_of(JOB(STEP(wait_in_vain))).state, RQ_JOB_COMPLETED);
    destroy_dispatcher();
}

static void a_callback_may_not_wait_for_its_dispatcher(void)
{
    DISPATCHER(.concurrency = 4, .capacity = 1);
    rq_job_opts job = {STEP(succeed), .arg = "a", .on_done = wait_in_vain_when_done};
    end_of(submit_job(&job));
    job.delay_ns = AN_HOUR;
    assert_ok(rq_job_cancel(dispatcher, submit_job(&job)));
    assert_string_equal(ran(), "aa");
    destroy_dispatcher();
}

static int wait_for_a_child(rq_job *job, void *unused)
{
    (void)unused;
    assert_returns(rq_job_wait(dispatcher, rq_job_id_get(job), NULL, RQ_FOREVER), -EDEADLK);
    return end_of(JOB(STEP(fail_with_eio))).error;
}

static void in_a_wider_dispatcher_a_step_may_wait_for_any_job_but_its_own(void)
{
    for (int fibers = 0; fibers < 2; fibers++) {
        DISPATCHER(.concurrency = 2, .fibers = fibers);
        assert_int_equal(end_of(JOB(STEPS({.fn = wait_for_a_child, .retries = 2}))).error, -EIO);
        destroy_dispatcher();
    }
}

static void destroy_from_thread(void *unused)
{
    (void)unused;
    destroy_dispatcher();
}

static void note_outcome(const rq_job_status *status, void *unused)
{
    (void)unused;
    note_run((void *)rq_job_state_name(status->state));
}

static void destroying_finishes_due_and_started_jobs_and_cancels_delayed_ones(void)
{
    struct hold hold = {0};
    struct user_thread submitter, destroyer;
    DISPATCHER(.concurrency = 1, .capacity = 3, .on_destroyed = note_drop, .context = ".");
    occupy_dispatcher(&hold);
    JOB(STEP(note_step), .arg = "x", .free_arg = note_drop, .delay_ns = AN_HOUR);
    JOB(STEPS({.fn = note_step}, {.fn = note_step}), .arg = "a");
    JOB(STEPS({.fn = fail_with_eio, .retries = 2, .backoff_ns = RQ_MS(1)}),
        .on_done = note_outcome);
    start_waiter(&submitter, submit_patiently, &(int){-ESHUTDOWN});
    start_waiter(&destroyer, destroy_from_thread, NULL);
    join_thread(&submitter);
    gate_open(&hold.release);
    join_thread(&destroyer);
    assert_string_equal(ran(), "aafailed");
    assert_string_equal(dropped(), "x.");
}

static int destroy_in_step(rq_job *job, void *unused)
{
    (void)job, (void)unused;
    destroy_dispatcher();
    assert_refused(TRY_JOB(STEP(succeed)), -ESHUTDOWN, "destroyed");
    assert_refused(rq_dispatcher_destroy(dispatcher), -EINVAL, "already");
    return 0;
}

static int fail_once(rq_job *job, void *unused)
{
    (void)unused;
    return rq_job_attempt(job) == 1;
}

static void a_step_or_a_callback_may_destroy_its_dispatcher(void)
{
    struct gate gone = {0};
    DISPATCHER(.on_destroyed = open_gate, .context = &gone);
    JOB(STEPS({.fn = destroy_in_step}, {.fn = fail_once, .retries = 1, .backoff_ns = RQ_MS(1)},
              {.fn = note_step}),
        .arg = "a");
    gate_wait(&gone);
    assert_string_equal(ran(), "a");

    DISPATCHER(.on_destroyed = open_gate, .context = &gone);
    rq_job_id id = JOB(STEP(succeed), .free_arg = destroy_from_thread, .delay_ns = AN_HOUR);
    assert_ok(rq_job_cancel(dispatcher, id));
    gate_wait_count(&gone, 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ringq_test(cancelling_a_waiting_job_calls_back_at_once_and_runs_nothing),
        ringq_test(a_cancel_during_a_step_stops_only_what_was_still_to_come),
        ringq_test(cancelling_all_waiting_jobs_spares_the_running),
        ringq_test(cancelled_jobs_do_not_pile_up_in_a_stuck_dispatcher),
        ringq_test(a_lookup_shows_the_outcome_before_the_callbacks_and_a_wait_after),
        ringq_test(the_latest_finished_jobs_and_older_failures_are_remembered),
        ringq_test(a_failure_that_nobody_has_seen_is_logged_before_it_is_forgotten),
        ringq_test(the_bound_on_records_holds_after_every_job),
        ringq_test(a_forgotten_job_does_not_lend_its_place_in_line_to_a_new_one),
        ringq_test(a_waiter_gets_the_outcome_of_a_job_that_is_forgotten_meanwhile),
        ringq_test(a_full_dispatcher_refuses_until_a_job_is_cancelled_or_starts),
        ringq_test(the_only_running_step_may_not_wait_for_its_dispatcher),
        ringq_test(a_callback_may_not_wait_for_its_dispatcher),
        ringq_test(in_a_wider_dispatcher_a_step_may_wait_for_any_job_but_its_own),
        ringq_test(destroying_finishes_due_and_started_jobs_and_cancels_delayed_ones),
        ringq_test(a_step_or_a_callback_may_destroy_its_dispatcher),
    };
    return RUN_TESTS(tests);
}
