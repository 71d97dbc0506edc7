/* job_resume.c - what lets a job outlive its process: its id, its first step, the record of each
 * step, its result, and the list of unfinished jobs. */
#include "job_fixture.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static rq_job_id numbered(uint32_t number)
{
    rq_job_id id = {0};
    memcpy(&id.bytes[12], &number, sizeof number);
    return id;
}

static int note_a(rq_job *job, void *unused)
{
    (void)unused;
    return note_step(job, "a");
}

static int note_b(rq_job *job, void *unused)
{
    (void)unused;
    return note_step(job, "b");
}

static int note_index(rq_job *job, unsigned step, void *unused)
{
    static char *const labels[] = {"0", "1", "2"};
    (void)unused;
    rq_job_status status = status_of(rq_job_id_get(job));
    assert_int_equal(status.state, RQ_JOB_RUNNING);
    assert_int_equal(status.step, step);
    return note_step(job, labels[step]);
}

static void an_id_is_refused_for_as_long_as_it_is_known(void)
{
    static struct hold hold;
    DISPATCHER(.concurrency = 1, .capacity = 1);
    rq_job_id running = occupy_dispatcher(&hold), id = JOB(STEP(fail_with_eio), .id = numbered(7));
    assert_memory_equal(id.bytes, numbered(7).bytes, sizeof id);
    assert_refused(TRY_JOB(STEP(succeed), .id = id, .free_arg = note_drop), -EEXIST, "id");
    assert_returns(TRY_JOB(STEP(succeed), .id = running), -EEXIST);
    assert_refused(rq_job_forget(dispatcher, id), -EBUSY, "unfinished");
    gate_open(&hold.release);
    assert_int_equal(end_of(id).state, RQ_JOB_FAILED);
    assert_returns(TRY_JOB(STEP(succeed), .id = id), -EEXIST);

    assert_ok(rq_job_forget(dispatcher, id));
    assert_returns(rq_job_forget(dispatcher, id), -ENOENT);
    assert_int_equal(end_of(JOB(STEP(succeed), .id = id)).state, RQ_JOB_COMPLETED);
    destroy_dispatcher();
    assert_string_equal(dropped(), "");
}

static void a_forgotten_job_does_not_take_its_successor_with_it(void)
{
    DISPATCHER(.concurrency = 1, .keep = 1);
    rq_job_id id = JOB(STEP(succeed), .id = numbered(1));
    end_of(id);
    assert_ok(rq_job_forget(dispatcher, id));
    JOB(STEP(succeed), .id = id, .delay_ns = AN_HOUR);
    for (int i = 0; i < 5; i++)
        end_of(JOB(STEP(succeed)));
    assert_int_equal(status_of(id).state, RQ_JOB_WAITING);
    destroy_dispatcher();
}

static void a_job_resumes_at_its_first_step_and_records_each_before_the_next(void)
{
    DISPATCHER(.concurrency = 1);
    for (size_t first = 0; first <= 3; first++) {
        rq_job_status status =
            end_of(JOB(STEPS({.fn = note_a}, {.fn = note_b}, {.fn = note_a}), .first_step = first,
                       .on_step_done = note_index, .arg = ".", .free_arg = note_run));
        assert_int_equal(status.state, RQ_JOB_COMPLETED);
        assert_int_equal(status.step, 3);
    }
    assert_string_equal(ran(), "a0b1a2.b1a2.a2..");
    assert_refused(TRY_JOB(STEP(succeed), .first_step = 2), -EINVAL, "first_step");
    destroy_dispatcher();
}

static int refuse_to_record(rq_job *job, unsigned step, void *unused)
{
    (void)unused;
    return step == 0 && rq_job_attempt(job) == 2 ? 0 : rq_job_fail(job, -ENOSPC, "disk full");
}

static void a_step_that_cannot_be_recorded_has_failed(void)
{
    DISPATCHER(.concurrency = 1);
    rq_job_status status =
        end_of(JOB(STEPS({.fn = note_a, .retries = 5}, {.fn = note_b}, {.fn = note_a}),
                   .on_step_done = refuse_to_record));
    assert_string_equal(ran(), "aab");
    assert_int_equal(status.state, RQ_JOB_FAILED);
    assert_int_equal(status.step, 1);
    assert_int_equal(status.error, -ENOSPC);
    assert_string_equal(status.message, "disk full");

    end_of(JOB(STEP(fail_with_eio), .on_step_done = note_index));
    assert_string_equal(ran(), "aab");
    destroy_dispatcher();
}

static int record_slowly(rq_job *job, unsigned step, void *unused)
{
    assert_true(rq_job_is_asked_to_stop(job));
    assert_ok(rq_sleep(RQ_MS(1)));
    return note_index(job, step, unused);
}

static void a_step_that_succeeds_after_a_cancel_is_still_recorded(void)
{
    static struct hold hold;
    DISPATCHER(.concurrency = 1);
    rq_job_id id =
        JOB(STEPS({.fn = hold_step}, {.fn = note_b}), .arg = &hold, .on_step_done = record_slowly);
    gate_wait(&hold.started);
    assert_returns(rq_job_cancel(dispatcher, id), -EBUSY);
    gate_open(&hold.release);
    rq_job_status status = end_of(id);
    assert_int_equal(status.state, RQ_JOB_CANCELLED);
    assert_int_equal(status.step, 1);
    assert_string_equal(ran(), "0");
    destroy_dispatcher();
}

static int append_x(rq_job *job, void *unused)
{
    (void)unused;
    char text[16];
    size_t size;
    const char *before = rq_job_result(job, &size);
    int length = snprintf(text, sizeof text, "%.*sx", (int)size, before ? before : "");
    return rq_job_set_result(job, text, (size_t)length);
}

static int append_x_and_fail(rq_job *job, void *unused)
{
    assert_ok(append_x(job, unused));
    return -EIO;
}

static int record_result(rq_job *job, unsigned step, void *sizes)
{
    (void)rq_job_result(job, (size_t *)sizes + step);
    return 0;
}

static void a_result_is_what_the_last_successful_step_left(void)
{
    char text[8] = "";
    size_t sizes[4] = {0};
    DISPATCHER(.concurrency = 1);
    rq_job_id id =
        JOB(STEPS({.fn = append_x}, {.fn = succeed}, {.fn = append_x},
                  {.fn = append_x_and_fail, .retries = 1}),
            .result = "ab", .result_size = 2, .on_step_done = record_result, .arg = sizes);
    assert_int_equal(end_of(id).state, RQ_JOB_FAILED);
    assert_memory_equal(sizes, ((size_t[]){3, 3, 4, 0}), sizeof sizes);
    assert_returns(rq_job_result_get(dispatcher, id, NULL, 0), 4);
    assert_returns(rq_job_result_get(dispatcher, id, text, 3), 4);
    assert_string_equal(text, "abx");
    assert_returns(rq_job_result_get(dispatcher, id, text, sizeof text), 4);
    assert_string_equal(text, "abxx");

    id = end_of(JOB(STEP(succeed))).id;
    assert_returns(rq_job_result_get(dispatcher, id, text, sizeof text), 0);
    assert_returns(rq_job_result_get(dispatcher, id, NULL, 1), -EINVAL);
    assert_returns(rq_job_result_get(dispatcher, numbered(1), text, sizeof text), -ENOENT);
    destroy_dispatcher();
}

static int ignore_a_refused_result(rq_job *job, void *bytes)
{
    assert_ok(rq_job_set_result(job, bytes, RQ_JOB_RESULT_MAX));
    assert_returns(rq_job_set_result(job, bytes, RQ_JOB_RESULT_MAX + 1), -EMSGSIZE);
    return 0;
}

static void a_result_that_cannot_be_kept_fails_its_step(void)
{
    static char bytes[RQ_JOB_RESULT_MAX + 1];
    DISPATCHER(.concurrency = 1);
    rq_job_status status = end_of(JOB(STEP(ignore_a_refused_result), .arg = bytes));
    assert_int_equal(status.error, -EMSGSIZE);
    assert_contains(status.message, "at most");
    assert_returns(TRY_JOB(STEP(succeed), .result = bytes, .result_size = sizeof bytes), -EMSGSIZE);
    assert_refused(TRY_JOB(STEP(succeed), .result_size = 1), -EINVAL, "NULL");
    destroy_dispatcher();
}

static void the_list_has_running_waiting_and_backing_off_jobs_only(void)
{
    static struct hold hold;
    DISPATCHER(.concurrency = 1);
    assert_returns(rq_dispatcher_list_unfinished(dispatcher, NULL, 0), 0);
    end_of(JOB(STEP(succeed)));
    rq_job_id wanted[3], ids[4] = {0};
    wanted[0] = back_off_for_long("");
    wanted[1] = occupy_dispatcher(&hold);
    wanted[2] = JOB(STEP(succeed));
    assert_ok(rq_job_cancel(dispatcher, JOB(STEP(succeed))));
    assert_returns(rq_dispatcher_list_unfinished(dispatcher, ids, 1), 3);
    assert_memory_equal(&ids[1], &ids[3], sizeof *ids);
    assert_returns(rq_dispatcher_list_unfinished(dispatcher, ids, 4), 3);
    for (size_t i = 0; i < COUNT(wanted); i++)
        assert_non_null(memmem(ids, sizeof ids, &wanted[i], sizeof *wanted));
    assert_returns(rq_dispatcher_list_unfinished(dispatcher, NULL, 1), -EINVAL);
    assert_returns(rq_dispatcher_cancel_all(dispatcher), 2);
    gate_open(&hold.release);
    destroy_dispatcher();
}

enum {
    CONTESTED = 2000
};

static _Atomic int accepted[CONTESTED], ended[CONTESTED];

static void count_end(void *count)
{
    ++*(_Atomic int *)count;
}

/* Its rivals know each id in advance, so their calls meet jobs that are half submitted. */
static void contest_ids(void *unused)
{
    (void)unused;
    for (uint32_t i = 0; i < CONTESTED; i++) {
        rq_job_id id = numbered(i + 1);
        int err = TRY_JOB(STEP(succeed), .id = id, .arg = &ended[i], .free_arg = count_end,
                          .delay_ns = i % 2 ? RQ_US(50) : 0);
        assert_true(!err || err == -EEXIST);
        accepted[i] += !err;
        if (err)
            (void)rq_job_cancel(dispatcher, id);
    }
}

static void of_rival_submits_of_one_id_exactly_one_is_accepted(void)
{
    struct user_thread rivals[3];
    DISPATCHER(.concurrency = 2);
    for (size_t i = 0; i < COUNT(rivals); i++)
        start_thread(&rivals[i], contest_ids, NULL);
    for (size_t i = 0; i < COUNT(rivals); i++)
        join_thread(&rivals[i]);
    destroy_dispatcher();
    for (int i = 0; i < CONTESTED; i++) {
        assert_int_equal(accepted[i], 1);
        assert_int_equal(ended[i], 1);
    }
}

static _Atomic int unseen_lines;

static void count_unseen(const char *line, void *unused)
{
    (void)unused;
    unseen_lines += strstr(line, "nobody has seen") != NULL;
}

static void a_shutdown_logs_each_unseen_failure_once(void)
{
    assert_ok(rq_log_set_sink(count_unseen, NULL));
    DISPATCHER(.concurrency = 1);
    end_of(JOB(STEP(fail_with_eio)));
    JOB(STEP(succeed));
    for (int i = 0; i < 300; i++)
        JOB(STEP(fail_with_eio));
    assert_ok(rq_shutdown(RQ_FOREVER));
    assert_int_equal(unseen_lines, 300);
    assert_ok(rq_shutdown(RQ_FOREVER));
    destroy_dispatcher();
    assert_int_equal(unseen_lines, 300);
}

static void fail_and_exit(void *unused)
{
    (void)unused;
    assert_ok(rq_log_set_sink(count_unseen, NULL));
    DISPATCHER(.concurrency = 1);
    JOB(STEP(fail_with_eio), .name = "invoice");
    assert_ok(rq_dispatcher_drain(dispatcher, RQ_FOREVER));
    exit(0);
}

static void an_exit_logs_an_unseen_failure_to_standard_error(void)
{
    capture_begin();
    run_in_child(fail_and_exit, NULL);
    assert_contains(capture_end(), "\"invoice\" is left behind, and nobody has seen its outcome");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ringq_test(an_id_is_refused_for_as_long_as_it_is_known),
        ringq_test(a_forgotten_job_does_not_take_its_successor_with_it),
        ringq_test(a_job_resumes_at_its_first_step_and_records_each_before_the_next),
        ringq_test(a_step_that_cannot_be_recorded_has_failed),
        ringq_test(a_step_that_succeeds_after_a_cancel_is_still_recorded),
        ringq_test(a_result_is_what_the_last_successful_step_left),
        ringq_test(a_result_that_cannot_be_kept_fails_its_step),
        ringq_test(the_list_has_running_waiting_and_backing_off_jobs_only),
        ringq_test(of_rival_submits_of_one_id_exactly_one_is_accepted),
        ringq_test(a_shutdown_logs_each_unseen_failure_once),
        ringq_test(an_exit_logs_an_unseen_failure_to_standard_error),
    };
    return RUN_TESTS(tests);
}
