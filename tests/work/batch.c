/* batch.c - adding units, waiting for their outcomes, and controlling a batch. */
#include "batch_support.h"

#include <fcntl.h>
#include <poll.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static struct hold hold;
static struct gate gate;
static int collected, dropped_count;

static bool count_outcome(rq_batch *batch, const rq_unit_outcome *outcome, void *context)
{
    (void)batch, (void)context;
    collected++;
    dropped_count += outcome->dropped;
    assert_true(!outcome->dropped || outcome->status == -ECANCELED);
    return true;
}

static void hold_a_worker(rq_batch *batch)
{
    unsigned before = gate_count(&hold.started);
    add_call(batch, hold_blocked, &hold);
    gate_wait_count(&hold.started, before + 1);
}

static void workers_are_taken_one_per_unit_up_to_the_limit(void)
{
    rq_batch *batch = BATCH(.concurrency = 3);
    assert_ok(rq_batch_wait(batch, 0));
    assert_int_equal(threads_named("rq-default").count, 0);
    for (int i = 0; i < 3; i++) {
        assert_int_equal(progress_of(batch).assigned_workers, i);
        hold_a_worker(batch);
    }
    add_call(batch, open_gate, &gate);
    assert_returns(rq_batch_wait(batch, rq_after(RQ_MS(GRACE_MS))), -ETIMEDOUT);
    rq_batch_progress progress = progress_of(batch);
    assert_int_equal(progress.assigned_workers, 3);
    assert_int_equal(progress.active_workers, 3);
    assert_int_equal(progress.waiting, 1);
    assert_true(progress.elapsed_ns >= RQ_MS(GRACE_MS));
    gate_open(&hold.release);
    finish(batch, 0);
    assert_true(gate_is_open(&gate));
}

static int echo(rq_unit *unit, void *text)
{
    assert_int_equal((uintptr_t)text % 16, 0);
    assert_ok(rq_unit_set_result(unit, "replaced", 8));
    return rq_unit_set_result(unit, text, strlen(text) + 1);
}

static void arguments_and_results_of_any_size_are_copied(void)
{
    static const size_t lengths[] = {0, 6, 7, 8, 100, 5000};
    static char text[5001];
    rq_batch *batch = BATCH(.ordered = true);
    assert_ok(rq_batch_pause(batch));
    for (size_t i = 0; i < COUNT(lengths); i++) {
        memset(text, 'a' + (int)i, lengths[i]);
        assert_ok(rq_batch_add(batch, echo, text, lengths[i] + 1, &(rq_unit_opts){.name = "e"}));
    }
    assert_ok(rq_batch_resume(batch));
    for (size_t i = 0; i < COUNT(lengths); i++) {
        rq_unit_outcome outcome = next_outcome(batch);
        assert_int_equal(outcome.index, i);
        assert_string_equal(outcome.name, "e");
        assert_int_equal(outcome.result_size, lengths[i] + 1);
        assert_int_equal(strspn(outcome.result, (char[]){(char)('a' + i), 0}), lengths[i]);
    }
    assert_returns(rq_batch_next(batch, &(rq_unit_outcome){0}, RQ_FOREVER), -ENODATA);
    finish(batch, 0);
}

static int fail_if_odd(rq_unit *unit, void *args)
{
    (void)args;
    int index = (int)rq_unit_index(unit);
    return index % 2 ? rq_unit_fail(unit, index, "%0300d", index) : 0;
}

static void the_error_log_has_every_failure_in_full(void)
{
    rq_batch *batch = BATCH(.ordered = true, .capacity = 64);
    char text[301];
    for (int i = 0; i < 2000; i++) {
        snprintf(text, sizeof text, "n%d", i);
        assert_ok(rq_batch_add_wait(batch, fail_if_odd, NULL, 0, &(rq_unit_opts){.name = text},
                                    patiently()));
    }
    assert_refused(rq_batch_wait(batch, patiently()), 1000, "1000 failed, first unit 1 \"n1\"");
    int index = 1;
    for (rq_unit_outcome error = {0}; rq_batch_next_error(batch, &error); index += 2) {
        assert_int_equal(error.index, index);
        assert_int_equal(error.status, index);
        snprintf(text, sizeof text, "n%d", index);
        assert_string_equal(error.name, text);
        snprintf(text, sizeof text, "%0300d", index);
        assert_string_equal(error.message, text);
    }
    assert_int_equal(index, 2001);
    finish(batch, 1000);
}

static void next_gives_units_as_they_finish(void)
{
    rq_batch *batch = BATCH(.concurrency = 2);
    hold_a_worker(batch);
    add_number(batch, return_number, -ETIMEDOUT);
    rq_unit_outcome outcome = next_outcome(batch);
    assert_int_equal(outcome.index, 1);
    assert_string_equal(outcome.message, "Connection timed out");
    assert_returns(rq_batch_next(batch, &outcome, rq_after(RQ_MS(1))), -ETIMEDOUT);
    gate_open(&hold.release);
    assert_int_equal(next_outcome(batch).index, 0);
    finish(batch, 1);
}

static bool is_readable(int fd, int timeout_ms)
{
    return poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, timeout_ms) == 1;
}

static void the_descriptor_is_readable_while_outcomes_wait(void)
{
    rq_batch *batch = BATCH(.concurrency = 1, .on_done = count_outcome);
    int fd = rq_batch_fd(batch);
    assert_int_equal(fcntl(fd, F_GETFD), FD_CLOEXEC);
    assert_false(is_readable(fd, 0));
    add_number(batch, return_number, 0);
    hold_a_worker(batch);
    assert_true(is_readable(fd, 0));
    assert_returns(rq_batch_wait(batch, 0), -ETIMEDOUT);
    assert_int_equal(collected, 1);
    assert_false(is_readable(fd, 0));
    gate_open(&hold.release);
    assert_true(is_readable(fd, PATIENCE_NS / 1000000));
    assert_ok(rq_batch_wait(batch, 0));
    finish(batch, 0);
    assert_int_equal(fcntl(fd, F_GETFD), -1);
}

static bool add_more_or_end(rq_batch *batch, const rq_unit_outcome *outcome, void *waiter)
{
    assert_int_equal(gettid(), *(int *)waiter);
    assert_returns(rq_batch_wait(batch, RQ_FOREVER), -EDEADLK);
    assert_returns(rq_batch_destroy(batch), -EDEADLK);
    collected++;
    if (outcome->index < 9)
        add_number(batch, return_number, 0);
    return outcome->index != 4;
}

static void a_callback_runs_in_the_waiter_and_may_add_or_end_the_wait(void)
{
    rq_batch *batch = BATCH(.on_done = add_more_or_end, .context = &(int){gettid()}, .capacity = 1);
    add_number(batch, return_number, 0);
    assert_returns(rq_batch_wait(batch, patiently()), -ECANCELED);
    assert_int_equal(collected, 5);
    finish(batch, 0);
    assert_int_equal(collected, 10);
}

static void a_units_own_callback_replaces_the_batchs(void)
{
    rq_batch *batch = BATCH(.on_done = add_more_or_end, .context = &(int){0});
    assert_ok(rq_batch_add(batch, fail_if_odd, NULL, 0, &(rq_unit_opts){.on_done = count_outcome}));
    finish(batch, 0);
    assert_int_equal(collected, 1);
}

static int branch(rq_unit *unit, void *depth)
{
    assert_returns(rq_batch_wait(rq_unit_batch(unit), RQ_FOREVER), -EDEADLK);
    for (int i = 0; i < 2 && *(int *)depth; i++)
        add_number(rq_unit_batch(unit), branch, *(int *)depth - 1);
    return 0;
}

static void a_unit_may_add_to_its_full_batch_but_not_wait_for_it(void)
{
    for (int run_inline = 0; run_inline < 2; run_inline++) {
        rq_batch *batch = BATCH(.capacity = 2, .on_done = count_outcome, .run_inline = run_inline);
        collected = 0;
        add_number(batch, branch, 6);
        finish(batch, 0);
        assert_int_equal(collected, 127);
    }
}

static void an_inline_batch_runs_in_its_waiter(void)
{
    rq_batch *batch = BATCH(.run_inline = true);
    int fd = rq_batch_fd(batch), tid = 0;
    add_call(batch, note_thread, &tid);
    assert_true(is_readable(fd, 0));
    assert_int_equal(tid, 0);
    finish(batch, 0);
    assert_int_equal(tid, gettid());
    assert_int_equal(threads_named("rq-default").count, 0);
}

static void pause_holds_units_back_and_clear_drops_them(void)
{
    rq_batch *batch = BATCH(.concurrency = 1, .on_done = count_outcome, .ordered = true);
    hold_a_worker(batch);
    add_call(batch, note_run, "a");
    add_call(batch, note_run, "b");
    assert_ok(rq_batch_pause(batch));
    gate_open(&hold.release);
    next_outcome(batch);
    assert_returns(rq_batch_wait(batch, rq_after(RQ_MS(GRACE_MS))), -ETIMEDOUT);
    assert_returns(rq_batch_cancel_all(batch), 2);
    assert_int_equal(progress_of(batch).dropped, 2);
    add_call(batch, note_run, "c");
    assert_ok(rq_batch_resume(batch));
    finish(batch, 0);
    assert_string_equal(ran(), "c");
    assert_int_equal(dropped_count, 2);
}

static void stop_on_error_drops_the_rest_and_refuses_more(void)
{
    rq_batch *batch = BATCH(.concurrency = 1, .stop_on_error = true, .on_done = count_outcome);
    hold_a_worker(batch);
    add_number(batch, return_number, -EIO);
    add_number(batch, return_number, -EIO);
    gate_open(&hold.release);
    assert_returns(rq_batch_wait(batch, patiently()), 1);
    assert_refused(rq_batch_add(batch, fail_if_odd, NULL, 0, NULL), -ESHUTDOWN, "stopped");
    finish(batch, 1);
    assert_int_equal(dropped_count, 1);
}

static bool release_on_drop(rq_batch *batch, const rq_unit_outcome *outcome, void *context)
{
    gate_open(&hold.release);
    return !count_outcome(batch, outcome, context);
}

static void destroy_after_cancel_all_waits_only_for_running_units(void)
{
    rq_batch *batch = BATCH(.concurrency = 1, .on_done = release_on_drop);
    hold_a_worker(batch);
    add_call(batch, note_run, "a");
    assert_returns(rq_batch_cancel_all(batch), 1);
    assert_ok(rq_batch_destroy(batch));
    assert_int_equal(collected, 2);
    assert_string_equal(ran(), "");
}

static void destroy_runs_waiting_units_even_if_paused_and_counts_their_failures(void)
{
    for (int run_inline = 0; run_inline < 2; run_inline++) {
        rq_batch *batch = BATCH(.concurrency = 1, .run_inline = run_inline);
        add_number(batch, return_number, -EIO);
        assert_returns(rq_batch_wait(batch, patiently()), 1);
        assert_ok(rq_batch_pause(batch));
        add_number(batch, return_number, -EIO);
        add_number(batch, return_number, -ENOSPC);
        add_call(batch, note_run, "a");
        assert_refused(rq_batch_destroy(batch), 2, "No space");
    }
    assert_string_equal(ran(), "aa");
}

static void destroy_counts_failures_that_only_a_wait_for_room_collected(void)
{
    rq_batch *batch = BATCH(.capacity = 1, .run_inline = true);
    add_number(batch, return_number, -EIO);
    add_number(batch, return_number, 0);
    assert_int_equal(progress_of(batch).failed, 1);
    assert_returns(rq_batch_destroy(batch), 1);
}

static atomic_int set_ups, uses[3];
static int tear_downs;

static int set_up_second_time(void **state, void *context)
{
    (void)context;
    int attempt = set_ups++;
    *state = &uses[attempt];
    return attempt ? 0 : -ENOSPC;
}

static void tear_down(void *state, void *context)
{
    (void)context;
    assert_true(*(atomic_int *)state > 0);
    tear_downs++;
}

static int use_state(rq_unit *unit, void *holds)
{
    ++*(atomic_int *)rq_unit_worker_state(unit);
    if (*(int *)holds)
        hold_blocked(&hold);
    return 0;
}

static void each_worker_is_set_up_and_torn_down_once(void)
{
    rq_batch *batch = BATCH(.concurrency = 2, .set_up = set_up_second_time, .tear_down = tear_down);
    add_number(batch, use_state, 0);
    assert_refused(rq_batch_wait(batch, patiently()), 1, "set-up failed");
    for (int i = 0; i < 1000; i++)
        add_number(batch, use_state, i < 2);
    gate_wait_count(&hold.started, 2);
    gate_open(&hold.release);
    finish(batch, 1);
    assert_int_equal(set_ups, 3);
    assert_int_equal(uses[1] + uses[2], 1000);
    assert_int_equal(tear_downs, 2);
}

static void note_overrun(const rq_overrun *overrun, void *batch)
{
    static const char *const names[] = {"unit 0", "second"};
    assert_string_equal(overrun->queue_name, "slow");
    assert_string_equal(overrun->task_name, names[gate_count(&gate)]);
    assert_int_equal(overrun->limit_ns, RQ_MS(2 + gate_count(&gate)));
    assert_returns(rq_batch_destroy(*(rq_batch **)batch), -EDEADLK);
    gate_open(&gate);
}

static int await_own_report(rq_unit *unit, void *args)
{
    (void)args;
    gate_wait_count(&gate, (unsigned)rq_unit_index(unit) + 1);
    return 0;
}

static void the_watchdog_times_and_names_each_unit(void)
{
    rq_batch *batch = BATCH(.name = "slow", .concurrency = 1, .watchdog_ns = RQ_MS(2),
                            .on_overrun = note_overrun, .context = &batch);
    add_number(batch, await_own_report, 0);
    assert_ok(rq_batch_add(batch, await_own_report, NULL, 0,
                           &(rq_unit_opts){.name = "second", .watchdog_ns = RQ_MS(3)}));
    finish(batch, 0);
}

static void a_token_is_good_for_one_attach(void)
{
    rq_batch *batch = BATCH(0), *attached;
    uint64_t token;
    assert_ok(rq_batch_pause(batch));
    add_number(batch, return_number, 7);
    assert_ok(rq_batch_resume(batch));
    assert_ok(rq_batch_detach(batch, &token));
    assert_refused(rq_batch_wait(batch, 0), -EINVAL, "detached");
    assert_returns(rq_batch_attach(token + 1, &attached), -ENOENT);
    assert_ok(rq_batch_attach(token, &attached));
    assert_int_equal(next_outcome(attached).status, 7);
    finish(attached, 1);
    assert_returns(rq_batch_attach(token, &attached), -ENOENT);
    assert_null(attached);
}

static void a_full_batch_refuses_or_makes_the_adder_wait(void)
{
    rq_batch *batch = BATCH(.concurrency = 1, .capacity = 2);
    hold_a_worker(batch);
    add_number(batch, return_number, 0);
    add_number(batch, return_number, 0);
    assert_refused(rq_batch_add(batch, fail_if_odd, NULL, 0, NULL), -EAGAIN, "full");
    assert_returns(rq_batch_add_wait(batch, fail_if_odd, NULL, 0, NULL, rq_after(RQ_MS(1))),
                   -ETIMEDOUT);
    gate_open(&hold.release);
    add_number(batch, return_number, 0);
    assert_int_equal(progress_of(batch).added, 4);
    finish(batch, 0);
}

static void outcomes_held_back_for_order_count_toward_capacity(void)
{
    rq_batch *batch = BATCH(.concurrency = 2, .capacity = 3, .ordered = true);
    hold_a_worker(batch);
    for (int i = 0; i < 3; i++)
        add_number(batch, return_number, 0);
    WAIT_UNTIL(progress_of(batch).done == 3);
    assert_returns(rq_batch_add_wait(batch, fail_if_odd, NULL, 0, NULL, 0), -ETIMEDOUT);
    gate_open(&hold.release);
    finish(batch, 0);
}

static int go_on_until_gate(rq_unit *unit, void *args)
{
    gate_open(&hold.started);
    return gate_is_open(&gate) ? 0
                               : rq_batch_add(rq_unit_batch(unit), go_on_until_gate, args, 0, NULL);
}

static void an_endless_batch_lets_other_queues_run(void)
{
    CONFIGURE(.cpus = 1, .max_threads = 1);
    rq_batch *batch = BATCH(0);
    rq_queue *queue = new_queue(NULL);
    add_number(batch, go_on_until_gate, 0);
    gate_wait(&hold.started);
    post(queue, open_gate, &gate);
    finish(batch, 0);
    destroy(queue);
}

static void use_parents_batch(void *batch)
{
    assert_returns(rq_batch_add(batch, fail_if_odd, NULL, 0, NULL), -ESTALE);
    assert_returns(rq_batch_wait(batch, RQ_FOREVER), -ESTALE);
    _exit(0); /* a leak check would miss the parent's threads */
}

static void a_forked_child_cannot_use_its_parents_batch(void)
{
    rq_batch *batch = BATCH(.run_inline = true);
    run_in_child(use_parents_batch, batch);
    finish(batch, 0);
}

static int ignore_an_error(rq_unit *unit, void *args)
{
    (void)args;
    assert_returns(rq_unit_set_result(unit, NULL, 1), -EINVAL);
    return 0;
}

static void bad_arguments_are_refused_by_name(void)
{
    char name[RQ_NAME_MAX + 2] = "";
    memset(name, 'n', RQ_NAME_MAX + 1);
    rq_batch *batch;
    assert_refused(rq_batch_create(&batch, &(rq_batch_opts){.concurrency = -1}), -EINVAL,
                   "concurrency");
    rq_batch_opts too_wide = {.concurrency = RQ_BATCH_CONCURRENCY_MAX + 1};
    assert_refused(rq_batch_create(&batch, &too_wide), -EINVAL, "4096");
    assert_refused(rq_batch_create(&batch, &(rq_batch_opts){.qos = 99}), -EINVAL, "qos");
    assert_refused(rq_batch_create(&batch, &(rq_batch_opts){.category = "x"}), -ENOENT, "\"x\"");
    assert_refused(rq_batch_wait(batch, 0), -EINVAL, "NULL");
    batch = new_batch(NULL);
    assert_refused(rq_batch_add(batch, NULL, NULL, 0, NULL), -EINVAL, "function");
    assert_refused(rq_batch_add(batch, echo, NULL, 1, NULL), -EINVAL, "args is NULL");
    assert_refused(rq_batch_add(batch, echo, name, SIZE_MAX, NULL), -EINVAL, "args_size");
    assert_refused(rq_batch_add(batch, echo, name, RQ_UNIT_ARGS_MAX + 1, NULL), -EINVAL,
                   "16777216");
    assert_returns(rq_batch_add(batch, echo, "", 1, &(rq_unit_opts){.name = name}), -ENAMETOOLONG);
    add_number(batch, ignore_an_error, 0);
    assert_int_equal(next_outcome(batch).status, -EINVAL);
    finish(batch, 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ringq_test(workers_are_taken_one_per_unit_up_to_the_limit),
        ringq_test(arguments_and_results_of_any_size_are_copied),
        ringq_test(the_error_log_has_every_failure_in_full),
        ringq_test(next_gives_units_as_they_finish),
        ringq_test(the_descriptor_is_readable_while_outcomes_wait),
        ringq_test(a_callback_runs_in_the_waiter_and_may_add_or_end_the_wait),
        ringq_test(a_units_own_callback_replaces_the_batchs),
        ringq_test(a_unit_may_add_to_its_full_batch_but_not_wait_for_it),
        ringq_test(an_inline_batch_runs_in_its_waiter),
        ringq_test(pause_holds_units_back_and_clear_drops_them),
        ringq_test(stop_on_error_drops_the_rest_and_refuses_more),
        ringq_test(destroy_runs_waiting_units_even_if_paused_and_counts_their_failures),
        ringq_test(destroy_counts_failures_that_only_a_wait_for_room_collected),
        ringq_test(destroy_after_cancel_all_waits_only_for_running_units),
        ringq_test(each_worker_is_set_up_and_torn_down_once),
        ringq_test(the_watchdog_times_and_names_each_unit),
        ringq_test(a_token_is_good_for_one_attach),
        ringq_test(a_full_batch_refuses_or_makes_the_adder_wait),
        ringq_test(outcomes_held_back_for_order_count_toward_capacity),
        ringq_test(an_endless_batch_lets_other_queues_run),
        ringq_test(a_forked_child_cannot_use_its_parents_batch),
        ringq_test(bad_arguments_are_refused_by_name),
    };
    return RUN_TESTS(tests);
}
