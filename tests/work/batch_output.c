/* batch_output.c - what units print, the error log, and how progress is shown. */
#include "batch_support.h"

#include <fcntl.h>
#include <pty.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static struct gate first_began, printed;
static struct hold hold;
static char output[4096];

static void keep_output(const char *text, size_t size, void *context)
{
    (void)context;
    size_t used = strlen(output);
    snprintf(output + used, sizeof output - used, "<%.*s>", (int)size, text);
}

/* Unit 1 prints between unit 0's two parts, and finishes first. */
static int print_in_parts(rq_unit *unit, void *number)
{
    if (*(int *)number)
        gate_wait(&first_began);
    assert_ok(rq_unit_printf(unit, "%d", *(int *)number));
    if (!*(int *)number) {
        gate_open(&first_began);
        WAIT_UNTIL(progress_of(rq_unit_batch(unit)).done == 1);
    }
    return rq_unit_write(unit, "end", 3);
}

static void print_from_two_units(rq_batch *batch)
{
    add_number(batch, print_in_parts, 0);
    add_number(batch, print_in_parts, 1);
    finish(batch, 0);
}

static void output_comes_whole_as_units_finish(void)
{
    print_from_two_units(BATCH(.concurrency = 2, .on_output = keep_output));
    assert_string_equal(output, "<1end><0end>");
}

static void ordered_output_goes_to_stdout_by_index(void)
{
    capture_begin();
    int saved = dup(STDOUT_FILENO);
    dup2(STDERR_FILENO, STDOUT_FILENO);
    print_from_two_units(BATCH(.concurrency = 2, .ordered = true, .progress_bar = true));
    dup2(saved, STDOUT_FILENO);
    assert_string_equal(capture_end(), "0end1end"); /* and no bar, for want of a terminal */
}

static int print_spaces(rq_unit *unit, void *size)
{
    return rq_unit_printf(unit, "%*s\n", *(int *)size, "");
}

static void a_unit_whose_output_cannot_be_written_fails(void)
{
    rq_batch *batch = BATCH(.ordered = true);
    add_number(batch, print_spaces, 1);
    add_number(batch, return_number, 0);
    add_number(batch, print_spaces, 100000);
    assert_ok(fflush(stdout));
    int saved = dup(STDOUT_FILENO), full = open("/dev/full", O_WRONLY | O_CLOEXEC);
    dup2(full, STDOUT_FILENO);
    int failed = rq_batch_wait(batch, patiently());
    dup2(saved, STDOUT_FILENO);
    clearerr(stdout);
    close(full);
    close(saved);
    assert_refused(failed, 2, "could not be written");
    assert_int_equal(progress_of(batch).failed, 2);
    rq_snapshot *snapshot;
    assert_ok(rq_snapshot_create(&snapshot));
    assert_int_equal(snapshot->queues[0]->completed, 1);
    assert_int_equal(snapshot->queues[0]->failed, 2);
    rq_snapshot_destroy(snapshot);
    for (rq_unit_outcome error = {0}; rq_batch_next_error(batch, &error);)
        assert_int_equal(error.status, -ENOSPC);
    finish(batch, 2);
}

static void output_to_a_closed_pipe_fails_its_unit_and_raises_no_signal(void)
{
    int ends[2], saved = dup(STDOUT_FILENO);
    assert_ok(pipe(ends));
    close(ends[0]);
    signal(SIGPIPE, SIG_DFL);
    rq_batch *batch = BATCH(.name = "piped");
    add_number(batch, print_spaces, 1);
    dup2(ends[1], STDOUT_FILENO);
    rq_unit_outcome outcome = next_outcome(batch);
    dup2(saved, STDOUT_FILENO);
    clearerr(stdout);
    assert_int_equal(outcome.status, -EPIPE);
    sigset_t mask;
    pthread_sigmask(SIG_SETMASK, NULL, &mask);
    assert_false(sigismember(&mask, SIGPIPE));
    finish(batch, 1);
}

static int print_number(rq_unit *unit, void *number)
{
    return rq_unit_printf(unit, "%d", *(int *)number);
}

static void a_shutdown_resumes_a_batch_and_passes_its_output_on_once(void)
{
    rq_batch *batch = BATCH(.ordered = true, .on_output = keep_output);
    assert_ok(rq_batch_pause(batch));
    for (int i = 0; i < 3; i++)
        add_number(batch, print_number, i);
    assert_ok(rq_shutdown(patiently()));
    assert_string_equal(output, "<0><1><2>");
    for (uint64_t i = 0; i < 3; i++)
        assert_int_equal(next_outcome(batch).index, i);
    finish(batch, 0);
    assert_string_equal(output, "<0><1><2>");
}

static void a_shutdown_that_gives_up_passes_on_the_output_behind_a_stuck_unit(void)
{
    rq_batch *batch = BATCH(.concurrency = 2, .ordered = true, .on_output = keep_output);
    add_call(batch, hold_blocked, &hold);
    add_number(batch, print_number, 1);
    WAIT_UNTIL(progress_of(batch).done == 1);
    assert_returns(rq_shutdown(0), -ETIMEDOUT);
    assert_string_equal(output, "<1>");
    gate_open(&hold.release);
    finish(batch, 0);
    assert_ok(rq_shutdown(patiently()));
}

static size_t count_logged(rq_batch *batch)
{
    size_t count = 0;
    for (rq_unit_outcome error = {0}; rq_batch_next_error(batch, &error);)
        assert_int_equal(error.index, count++);
    return count;
}

static void the_error_log_keeps_the_first_failures_and_counts_all(void)
{
    rq_batch *batch = BATCH(.run_inline = true, .capacity = 1000);
    for (int i = 0; i < RQ_BATCH_ERRORS_MAX + 2; i++)
        add_number(batch, return_number, 1);
    assert_refused(rq_batch_wait(batch, patiently()), RQ_BATCH_ERRORS_MAX + 2, "first unit 0 ");
    assert_int_equal(count_logged(batch), RQ_BATCH_ERRORS_MAX);
    add_number(batch, return_number, 2);
    assert_int_equal(*(int *)next_outcome(batch).args, 2);
    add_number(batch, return_number, 3);
    assert_refused(rq_batch_destroy(batch), 1, "with status 3");
}

static void the_error_log_is_bounded_in_bytes_too(void)
{
    static int large[RQ_UNIT_ARGS_MAX / sizeof(int)];
    const int fitting = RQ_BATCH_ERROR_BYTES_MAX / sizeof large;
    large[0] = 1;
    rq_batch *batch = BATCH(.run_inline = true);
    for (int i = 0; i <= fitting; i++)
        assert_ok(rq_batch_add(batch, return_number, large, sizeof large, NULL));
    assert_returns(rq_batch_wait(batch, patiently()), fitting + 1);
    assert_int_equal(count_logged(batch), fitting);
    assert_ok(rq_batch_destroy(batch));
}

static void the_count_of_current_workers_falls_again(void)
{
    rq_batch *batch = BATCH(.concurrency = 3);
    for (int i = 0; i < 3; i++)
        add_call(batch, hold_blocked, &hold);
    gate_wait_count(&hold.started, 3);
    assert_int_equal(progress_of(batch).current_workers, 3);
    gate_open(&hold.release);
    WAIT_UNTIL(progress_of(batch).current_workers == 0);
    assert_int_equal(progress_of(batch).assigned_workers, 3);
    finish(batch, 0);
}

static int print_much(rq_unit *unit, void *args)
{
    (void)args;
    for (int i = 1; i <= 1000; i++)
        rq_unit_printf(unit, "%*s", i, "x");
    return -EIO;
}

static void check_much(const char *text, size_t size, void *gate)
{
    assert_int_equal(size, 500500);
    for (size_t i = 1; i <= 1000; i++)
        assert_int_equal(text[i * (i + 1) / 2 - 1], 'x');
    gate_open(gate);
}

static void a_failed_units_long_output_is_complete(void)
{
    rq_batch *batch = BATCH(.on_output = check_much, .context = &printed);
    add_number(batch, print_much, 0);
    finish(batch, 1);
    assert_int_equal(gate_count(&printed), 1);
}

static void release_on_second_report(const rq_batch_progress *progress, void *latest)
{
    static int reports;
    *(rq_batch_progress *)latest = *progress;
    if (++reports != 2)
        return;
    assert_true(progress->elapsed_ns >= RQ_MS(100));
    assert_int_equal(progress->running, 1);
    assert_int_equal(progress->waiting, 1);
    gate_open(&hold.release);
}

static void progress_is_reported_while_nothing_finishes_and_at_the_end(void)
{
    rq_batch_progress latest = {0};
    rq_batch *batch =
        BATCH(.concurrency = 1, .on_progress = release_on_second_report, .context = &latest);
    add_call(batch, hold_blocked, &hold);
    add_number(batch, return_number, 1);
    gate_wait(&hold.started);
    finish(batch, 1);
    assert_int_equal(latest.done, 2);
    assert_int_equal(latest.failed, 1);
}

static int print_line(rq_unit *unit, void *status)
{
    rq_unit_printf(unit, "line\n");
    return *(int *)status;
}

static void print_to_stderr(const char *text, size_t size, void *context)
{
    (void)context;
    fwrite(text, 1, size, stderr);
}

static void the_bar_makes_way_for_output_and_stays_at_the_end(void)
{
    int screen, terminal, saved = dup(STDERR_FILENO);
    if (openpty(&screen, &terminal, NULL, NULL, NULL))
        skip_because("there are no pseudo-terminals");
    dup2(terminal, STDERR_FILENO);
    rq_batch *batch = BATCH(.run_inline = true, .progress_bar = true, .on_output = print_to_stderr);
    add_number(batch, print_line, 0);
    add_number(batch, print_line, 1);
    finish(batch, 1);
    dup2(saved, STDERR_FILENO);
    close(terminal);
    size_t used = 0;
    for (ssize_t size; (size = read(screen, output + used, sizeof output - 1 - used)) > 0;)
        used += (size_t)size;
    assert_contains(output, "\r[##########          ] 1/2 done, 0 failed");
    assert_contains(output, "\r\033[Kline\r\n\r[####################] 2/2 done, 1 failed");
    assert_string_equal(output + used - 5, "\033[K\r\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ringq_test(output_comes_whole_as_units_finish),
        ringq_test(a_unit_whose_output_cannot_be_written_fails),
        ringq_test(output_to_a_closed_pipe_fails_its_unit_and_raises_no_signal),
        ringq_test(a_shutdown_resumes_a_batch_and_passes_its_output_on_once),
        ringq_test(a_shutdown_that_gives_up_passes_on_the_output_behind_a_stuck_unit),
        ringq_test(the_error_log_keeps_the_first_failures_and_counts_all),
        ringq_test(the_error_log_is_bounded_in_bytes_too),
        ringq_test(the_count_of_current_workers_falls_again),
        ringq_test(ordered_output_goes_to_stdout_by_index),
        ringq_test(a_failed_units_long_output_is_complete),
        ringq_test(progress_is_reported_while_nothing_finishes_and_at_the_end),
        ringq_test(the_bar_makes_way_for_output_and_stays_at_the_end),
    };
    return RUN_TESTS(tests);
}
