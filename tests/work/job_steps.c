/* job_steps.c - steps, failures, retries, time and the watchdog. */
#include "job_fixture.h"

#include <stdio.h>
#include <string.h>

static int add_three(rq_job *job, void *number)
{
    (void)job;
    *(int *)number += 3;
    return 0;
}

static int double_it(rq_job *job, void *number)
{
    (void)job;
    *(int *)number *= 2;
    return 0;
}

static void steps_run_in_order_on_shared_params(void)
{
    int number = 1;
    assert_ok(rq_dispatcher_create(&dispatcher, NULL));
    rq_job_status end =
        end_of(JOB(STEPS({.fn = add_three}, {.fn = double_it}, {.fn = add_three}), .arg = &number));
    assert_int_equal(number, 11);
    assert_int_equal(end.state, RQ_JOB_COMPLETED);
    assert_int_equal(end.step, 3);
    destroy_dispatcher();
}

static void the_steps_are_copied(void)
{
    struct hold hold = {0};
    DISPATCHER(.concurrency = 1);
    occupy_dispatcher(&hold);
    rq_job_step step = {.fn = note_step};
    JOB(.steps = &step, .step_count = 1, .arg = "a");
    step.fn = fail_with_eio;
    gate_open(&hold.release);
    destroy_dispatcher();
    assert_string_equal(ran(), "a");
}

static void the_first_failure_ends_the_job_and_is_kept(void)
{
    DISPATCHER(.concurrency = 1);
    rq_job_id id =
        JOB(STEPS({.fn = note_step}, {.fn = fail_with_eio}, {.fn = note_step}), .arg = "a");
    assert_refused(rq_job_wait(dispatcher, id, NULL, patiently()), -ECANCELED, "step 1");
    rq_job_status status = status_of(id);
    assert_int_equal(status.state, RQ_JOB_FAILED);
    assert_int_equal(status.step, 1);
    assert_int_equal(status.error, -EIO);
    assert_string_equal(status.message, "attempt 1");
    assert_string_equal(ran(), "a");
    destroy_dispatcher();
}

static int fail_at_length(rq_job *job, void *unused)
{
    (void)unused;
    return rq_job_fail(job, 7, "%999s", "");
}

static void a_long_message_is_cut_off(void)
{
    DISPATCHER(.concurrency = 1);
    rq_job_status end = end_of(JOB(STEP(fail_at_length)));
    assert_int_equal(end.error, 7);
    assert_int_equal(strlen(end.message), RQ_JOB_MESSAGE_SIZE - 1);
    destroy_dispatcher();
}

static void jobs_run_side_by_side_up_to_the_width_and_show_their_step(void)
{
    struct hold hold = {0};
    DISPATCHER(.concurrency = 3);
    rq_job_id ids[4];
    for (size_t i = 0; i < COUNT(ids); i++)
        ids[i] = JOB(STEPS({.fn = succeed}, {.fn = hold_step}), .arg = &hold);
    gate_wait_count(&hold.started, 3);
    sleep_ms(GRACE_MS);
    rq_job_status status;
    assert_returns(rq_job_wait(dispatcher, ids[0], &status, 0), -ETIMEDOUT);
    assert_int_equal(status.state, RQ_JOB_RUNNING);
    assert_int_equal(status.step, 1);
    assert_int_equal(status_of(ids[3]).state, RQ_JOB_WAITING);
    assert_int_equal(counts_now().running, 3);
    assert_int_equal(counts_now().waiting, 1);
    assert_returns(rq_dispatcher_drain(dispatcher, 0), -ETIMEDOUT);
    gate_open(&hold.release);
    assert_ok(rq_dispatcher_drain(dispatcher, patiently()));
    assert_int_equal(counts_now().completed, 4);
    destroy_dispatcher();
}

static void a_better_priority_starts_first(void)
{
    struct hold hold = {0};
    DISPATCHER(.concurrency = 1);
    occupy_dispatcher(&hold);
    JOB(STEP(note_step), .arg = "b");
    JOB(STEP(note_step), .arg = "a", .priority = RQ_PRIORITY_HIGH);
    gate_open(&hold.release);
    destroy_dispatcher();
    assert_string_equal(ran(), "ab");
}

static uint64_t attempted_at[4];

static int succeed_the_fourth_time(rq_job *job, void *unused)
{
    attempted_at[rq_job_attempt(job) - 1] = now_ns();
    return rq_job_attempt(job) < 4 ? fail_with_eio(job, unused) : 0;
}

static void a_delay_and_each_doubled_back_off_are_never_short(void)
{
    DISPATCHER(.concurrency = 1);
    uint64_t submitted = now_ns();
    rq_job_status end =
        end_of(JOB(STEPS({.fn = note_step},
                         {.fn = succeed_the_fourth_time, .retries = 3, .backoff_ns = RQ_MS(4)}),
                   .arg = "a", .delay_ns = RQ_MS(10)));
    assert_true(attempted_at[0] - submitted >= RQ_MS(10));
    for (int i = 0; i < 3; i++)
        assert_true(attempted_at[i + 1] - attempted_at[i] >= RQ_MS(4) << i);
    assert_int_equal(end.state, RQ_JOB_COMPLETED);
    assert_int_equal(end.error, 0);
    assert_string_equal(end.message, "");
    assert_string_equal(ran(), "a");
    destroy_dispatcher();
}

static void retries_run_out_and_their_pauses_stop_doubling(void)
{
    DISPATCHER(.concurrency = 1);
    rq_job_status end = end_of(JOB(STEPS({.fn = fail_with_eio, .retries = 70, .backoff_ns = 1}),
                                   .max_backoff_ns = RQ_US(10)));
    assert_int_equal(end.state, RQ_JOB_FAILED);
    assert_int_equal(end.failures, 71);
    assert_string_equal(end.message, "attempt 71");
    destroy_dispatcher();
}

static int fail_for_good(rq_job *job, void *unused)
{
    rq_job_forgo_retries(job);
    return fail_with_eio(job, unused);
}

static void a_step_can_forgo_its_retries(void)
{
    DISPATCHER(.concurrency = 1);
    assert_int_equal(end_of(JOB(STEPS({.fn = fail_for_good, .retries = 5}))).failures, 1);
    destroy_dispatcher();
}

static void a_job_that_backs_off_waits_and_holds_no_place(void)
{
    DISPATCHER(.concurrency = 1);
    rq_job_id id = back_off_for_long("x");
    assert_int_equal(end_of(JOB(STEP(succeed))).state, RQ_JOB_COMPLETED);
    assert_int_equal(status_of(id).state, RQ_JOB_WAITING);
    assert_int_equal(status_of(id).error, -EIO);
    assert_int_equal(counts_now().waiting, 1);
    assert_returns(rq_dispatcher_cancel_all(dispatcher), 1);
    destroy_dispatcher();
}

static void a_job_expires_unstarted_even_while_every_place_is_taken(void)
{
    struct hold hold = {0};
    DISPATCHER(.concurrency = 1);
    occupy_dispatcher(&hold);
    uint64_t submitted = now_ns();
    rq_job_id id = JOB(STEP(note_step), .arg = "a", .free_arg = note_drop, .delay_ns = RQ_MS(5),
                       .expire_ns = RQ_MS(5));
    assert_int_equal(end_of(id).state, RQ_JOB_EXPIRED);
    assert_true(now_ns() - submitted >= RQ_MS(10));
    assert_string_equal(dropped(), "a");
    gate_open(&hold.release);
    destroy_dispatcher();
    assert_string_equal(ran(), "");
}

static char reported[RQ_NAME_MAX + 1];

static void record_overrun(const rq_overrun *overrun, void *gate)
{
    assert_string_equal(overrun->queue_name, "kitchen");
    if (strstr(overrun->task_name, "cook")) { /* a loaded machine may overrun the other step too */
        snprintf(reported, sizeof reported, "%s", overrun->task_name);
        gate_open(gate);
    }
}

static int nap(rq_job *job, void *unused)
{
    (void)job, (void)unused;
    rq_sleep(RQ_US(50));
    return 0;
}

static int nap_until_open(rq_job *job, void *gate)
{
    while (!gate_is_open(gate))
        nap(job, NULL);
    return 0;
}

static void expect_report(bool fibers)
{
    struct gate gate = {0};
    DISPATCHER(.name = "kitchen", .watchdog_ns = RQ_MS(5), .on_overrun = record_overrun,
               .context = &gate, .fibers = fibers);
    rq_job_id id = JOB(.name = "soup", STEPS({.fn = nap}, {.name = "cook", .fn = nap_until_open}),
                       .arg = &gate);
    end_of(id);
    destroy_dispatcher();
    char text[RQ_JOB_ID_TEXT_SIZE], wanted[100];
    snprintf(wanted, sizeof wanted, "%s soup: step 1 cook", rq_job_id_format(id, text));
    assert_string_equal(reported, wanted);
}

static void the_watchdog_names_the_job_and_the_step(void)
{
    expect_report(false);
}

static void the_watchdog_names_a_suspended_step(void)
{
    expect_report(true);
}

static struct gate arrivals;

static int meet_the_others(rq_job *job, void *count)
{
    gate_open(&arrivals);
    while (gate_count(&arrivals) < *(unsigned *)count)
        nap(job, NULL);
    return 0;
}

static void steps_on_fibers_wait_without_a_thread_each(void)
{
    unsigned count = 100;
    CONFIGURE(.cpus = 2, .max_threads = 2); /* which leaves out threads whose steps wait */
    DISPATCHER(.concurrency = (int)count, .fibers = true);
    for (unsigned i = 0; i < count; i++)
        JOB(STEPS({.fn = nap}, {.fn = meet_the_others}, {.fn = nap}), .arg = &count);
    assert_ok(rq_dispatcher_drain(dispatcher, patiently()));
    assert_int_equal(counts_now().completed, count);
    assert_in_range(stats_of(RQ_QOS_DEFAULT).threads, 1, 2);
    destroy_dispatcher();
}

static void bad_options_are_refused_by_name(void)
{
    char long_name[RQ_NAME_MAX + 2] = "";
    memset(long_name, 'x', RQ_NAME_MAX + 1);
    assert_refused(rq_dispatcher_create(&dispatcher, &(rq_dispatcher_opts){.concurrency = -1}),
                   -EINVAL, "concurrency");
    assert_refused(rq_dispatcher_create(&dispatcher, &(rq_dispatcher_opts){.stack_size = 1}),
                   -EINVAL, "fibers");
    assert_refused(TRY_JOB(STEP(succeed)), -EINVAL, "dispatcher");
    assert_ok(rq_dispatcher_destroy(NULL));

    DISPATCHER(.concurrency = 1);
    assert_refused(rq_job_submit(dispatcher, NULL, NULL), -EINVAL, "steps");
    assert_refused(TRY_JOB(.steps = &(rq_job_step){.fn = succeed}), -EINVAL, "step_count");
    assert_refused(
        TRY_JOB(.steps = &(rq_job_step){.fn = succeed}, .step_count = RQ_JOB_STEPS_MAX + 1),
        -EINVAL, "65535");
    assert_refused(TRY_JOB(STEPS({.fn = succeed}, {.name = "x"})), -EINVAL, "step 1");
    assert_returns(TRY_JOB(STEP(succeed), .name = long_name), -ENAMETOOLONG);
    rq_job_id id;
    rq_job_opts odd = {STEP(succeed), .priority = 9, .arg = "x", .free_arg = note_drop};
    assert_refused(rq_job_submit(dispatcher, &odd, &id), -EINVAL, "priority");
    assert_memory_equal(&id, &(rq_job_id){0}, sizeof id);
    assert_refused(rq_job_status_get(dispatcher, id, NULL), -EINVAL, "status");
    assert_ok(rq_dispatcher_drain(dispatcher, 0));
    destroy_dispatcher();
    assert_string_equal(dropped(), "");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ringq_test(steps_run_in_order_on_shared_params),
        ringq_test(the_steps_are_copied),
        ringq_test(the_first_failure_ends_the_job_and_is_kept),
        ringq_test(a_long_message_is_cut_off),
        ringq_test(jobs_run_side_by_side_up_to_the_width_and_show_their_step),
        ringq_test(a_better_priority_starts_first),
        ringq_test(a_delay_and_each_doubled_back_off_are_never_short),
        ringq_test(retries_run_out_and_their_pauses_stop_doubling),
        ringq_test(a_step_can_forgo_its_retries),
        ringq_test(a_job_that_backs_off_waits_and_holds_no_place),
        ringq_test(a_job_expires_unstarted_even_while_every_place_is_taken),
        ringq_test(the_watchdog_names_the_job_and_the_step),
        ringq_test(the_watchdog_names_a_suspended_step),
        ringq_test(steps_on_fibers_wait_without_a_thread_each),
        ringq_test(bad_options_are_refused_by_name),
    };
    return RUN_TESTS(tests);
}
