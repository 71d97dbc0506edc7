/* limits.c - the end of an overrun, resets, stop requests, late starts and stopped processes. */
#include "observe/listener.h"

#include <dlfcn.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define LIMIT RQ_MS(20)

static struct listener heard, own;

static void a_second_report_tells_when_the_task_ends(void)
{
    struct hold hold = {0};
    rq_watchdog_set_on_overrun_end(hear, &own);
    rq_queue *queue = QUEUE(.watchdog_ns = LIMIT, .on_overrun_end = hear, .context = &heard);
    capture_begin();
    uint64_t submitted = now_ns();
    POST(queue, hold_blocked, &hold, .name = "refund");
    WAIT_UNTIL(captured("has been running"));
    uint64_t overdue = rq_watchdog_overdue(), ends = gate_count(&heard.heard);
    release_and_destroy(&hold, queue);
    assert_contains(capture_end(), "has ended after");

    assert_int_equal(overdue, 1);
    assert_int_equal(ends, 0);
    assert_int_equal(rq_watchdog_overdue(), 0);
    assert_int_equal(gate_count(&heard.heard), 1); /* the destroy has waited for it */
    assert_int_equal(report(&heard, 0)->doing, RQ_DOING_ENDED);
    assert_in_range(report(&heard, 0)->elapsed_ns, LIMIT, now_ns() - submitted);
    assert_string_equal(report(&own, 0)->task_name, "refund");
}

static void await_overrun(void)
{
    for (uint64_t deadline = patiently(); !rq_current_has_overrun(); rq_sleep(RQ_US(200)))
        assert_true(now_ns() < deadline);
}

static void overrun_twice(void *unused)
{
    (void)unused;
    await_overrun();
    uint64_t reset_at = now_ns();
    rq_current_reset_limit();
    await_overrun();
    assert_true(now_ns() - reset_at >= LIMIT);
}

static void check_reset_after_overrun(bool fibers)
{
    assert_false(rq_current_has_overrun());
    rq_current_reset_limit();
    rq_queue *queue = QUEUE(.fibers = fibers, .watchdog_ns = LIMIT, .on_overrun = hear,
                            .on_overrun_end = hear, .context = &heard);
    run_on(queue, overrun_twice, NULL);
    assert_int_equal(tasks_of(queue).overruns, 2);
    destroy(queue);
    assert_int_equal(gate_count(&heard.heard), 4);
    assert_int_equal(report(&heard, 1)->doing, RQ_DOING_RESET);
    assert_int_equal(report(&heard, 3)->doing, RQ_DOING_ENDED);
    assert_int_equal(rq_watchdog_overdue(), 0);
}

static void a_task_sees_its_overrun_and_can_begin_anew(void)
{
    check_reset_after_overrun(false);
}

static void so_can_a_fiber(void)
{
    check_reset_after_overrun(true);
}

static void overrun_then_suspend(void *unused)
{
    (void)unused;
    gate_wait(&heard.heard);
    rq_sleep(RQ_MS(1));
    assert_true(rq_current_has_overrun());
    assert_int_equal(rq_watchdog_overdue(), 1);
}

static void an_overrun_goes_along_when_the_task_is_first_suspended(void)
{
    rq_queue *queue = QUEUE(.fibers = true, .watchdog_ns = LIMIT, .on_overrun = hear,
                            .on_overrun_end = hear, .context = &heard);
    post(queue, overrun_then_suspend, NULL);
    destroy(queue);
    assert_int_equal(gate_count(&heard.heard), 2);
    assert_int_equal(rq_watchdog_overdue(), 0);
}

#define ROOMY_LIMIT RQ_MS(100)

/* A step lasts from before one reset, or the submit, until after the next, or the task's end. */
struct steps {
    uint64_t began, longest;
};

static void end_step(struct steps *steps)
{
    uint64_t length = now_ns() - steps->began;
    if (length > steps->longest)
        steps->longest = length;
}

static void make_progress(void *arg)
{
    struct steps *steps = arg;
    for (uint64_t now = now_ns(), end = now + 3 * ROOMY_LIMIT; now < end; now = now_ns()) {
        rq_current_reset_limit();
        end_step(steps);
        steps->began = now;
        usleep(1000);
    }
}

static void a_task_that_keeps_resetting_its_limit_is_not_reported(void)
{
    rq_queue *queue = QUEUE(.watchdog_ns = ROOMY_LIMIT, .on_overrun = hear, .context = &heard);
    struct steps steps = {.began = now_ns()};
    post(queue, make_progress, &steps);
    destroy(queue);
    end_step(&steps);
    assert_true(!gate_is_open(&heard.heard) || steps.longest >= ROOMY_LIMIT);
}

static void run_until_asked(void *started)
{
    assert_false(rq_current_is_asked_to_stop());
    gate_open(started);
    WAIT_UNTIL(rq_current_is_asked_to_stop());
}

static void a_running_task_is_asked_to_stop_by_a_cancel_or_with_its_queue(void)
{
    struct gate started = {0};
    assert_false(rq_current_is_asked_to_stop());
    rq_queue *queue = new_queue(NULL);
    rq_task *task = submit(queue, run_until_asked, &started, NULL);
    post(queue, run_until_asked, &started);
    gate_wait(&started);
    assert_returns(rq_task_cancel(task), -EBUSY);
    assert_int_equal(outcome(task), RQ_TASK_DONE);
    gate_wait_count(&started, 2);
    assert_ok(rq_queue_ask_to_stop(queue));
    destroy(queue);
    assert_returns(rq_queue_ask_to_stop(NULL), -EINVAL);
}

static void only_a_task_that_was_reported_is_late(void)
{
    struct hold hold = {0};
    rq_queue *queue = QUEUE(.on_late_start = hear, .context = &heard);
    occupy(queue, &hold);
    rq_task *late = SUBMIT(queue, do_nothing, NULL, .start_limit_ns = LIMIT);
    rq_task *timely = SUBMIT(queue, do_nothing, NULL, .start_limit_ns = RQ_SEC(3600));
    report(&heard, 0);
    assert_true(rq_task_is_late(late));
    assert_int_equal(rq_task_state_get(late), RQ_TASK_WAITING);

    gate_open(&hold.release);
    drain(queue);
    assert_true(rq_task_is_late(late));
    assert_int_equal(rq_task_state_get(late), RQ_TASK_DONE);
    assert_false(rq_task_is_late(timely));
    assert_false(rq_task_is_late(NULL));
    assert_int_equal(rq_task_release(late), 1);
    rq_task_release(timely);
    destroy(queue);
}

static void promise_5_a_late_start_is_reported_while_every_worker_is_stuck(void)
{
    CONFIGURE(.cpus = 1, .max_threads = 1);
    struct hold hold = {0};
    rq_queue *stuck = new_queue(NULL);
    occupy(stuck, &hold);
    rq_queue *queue = QUEUE(.start_limit_ns = LIMIT, .on_late_start = hear, .context = &heard);
    uint64_t submitted = now_ns();
    post(queue, note_run, "a");
    const rq_overrun *late = report(&heard, 0);
    assert_int_equal(late->doing, RQ_DOING_WAITING);
    assert_int_equal(late->limit_ns, LIMIT);
    assert_in_range(late->elapsed_ns, LIMIT, now_ns() - submitted);
    assert_string_equal(late->function_name, "note_run");
    assert_int_equal(rq_watchdog_overdue(), 1);
    assert_int_equal(tasks_of(queue).late_starts, 1);

    release_and_destroy(&hold, stuck);
    destroy(queue);
    assert_string_equal(ran(), "a");
    assert_int_equal(rq_watchdog_overdue(), 0);
    assert_int_equal(gate_count(&heard.heard), 1);
}

static void a_tasks_own_start_limit_and_callback_come_first_and_count_from_when_it_is_due(void)
{
    rq_queue *queue = QUEUE(.start_limit_ns = RQ_MS(1), .on_late_start = hear, .context = &heard);
    assert_ok(rq_queue_pause(queue));
    uint64_t submitted = now_ns();
    POST(queue, do_nothing, NULL, .start_limit_ns = RQ_FOREVER);
    POST(queue, do_nothing, NULL, .delay_ns = AN_HOUR);
    POST(queue, note_run, "a", .name = "late", .delay_ns = LIMIT, .start_limit_ns = LIMIT,
         .on_late_start = hear, .context = &own, .on_drop = note_drop);
    assert_string_equal(report(&own, 0)->task_name, "late");
    assert_true(now_ns() - submitted >= 2 * LIMIT);
    assert_int_equal(rq_queue_cancel_all(queue), 3);
    assert_string_equal(dropped(), "a");
    assert_int_equal(rq_watchdog_overdue(), 0);
    destroy(queue);
    assert_int_equal(gate_count(&heard.heard), 0);
}

static void hold_the_reporter(const rq_overrun *report, void *hold)
{
    (void)report;
    hold_blocked(hold);
}

static void a_backlog_of_reports_costs_no_task_its_own_late_start(void)
{
    const unsigned count = 9000;
    struct hold hold = {0};
    rq_queue *queue = new_queue(NULL);
    assert_ok(rq_queue_pause(queue));
    rq_task_opts opts = {
        .start_limit_ns = RQ_MS(1), .on_late_start = hold_the_reporter, .context = &hold};
    for (unsigned i = 1; i < count; i++)
        assert_ok(rq_submit(queue, do_nothing, NULL, &opts, NULL));
    rq_task *last = submit(queue, do_nothing, NULL, &opts);
    WAIT_UNTIL(rq_task_is_late(last));
    rq_task_release(last);
    gate_open(&hold.release);
    gate_wait_count(&hold.started, count);
    destroy(queue);
}

static void expect_nothing_overdue(void *unused)
{
    (void)unused;
    rq_queue *queue = new_queue(NULL);
    char *dump; /* the supervisor answers it after it has checked the limits */
    assert_ok(rq_dump_text(&dump));
    free(dump);
    assert_int_equal(rq_watchdog_overdue(), 0);
    destroy(queue);
}

static void a_child_forked_during_a_backlog_of_reports_has_nothing_overdue(void)
{
    skip_under_asan("it reports the parent's reports as the child's leaks");
    skip_under_tsan("it cannot start threads after a fork");
    const unsigned count = 9000;
    struct hold hold = {0};
    rq_queue *queue = QUEUE(.on_late_start = hear, .context = &heard);
    assert_ok(rq_queue_pause(queue));
    for (unsigned i = 0; i < count; i++)
        POST(queue, do_nothing, NULL, .start_limit_ns = RQ_MS(1),
             .on_late_start = hold_the_reporter, .context = &hold);
    POST(queue, do_nothing, NULL, .start_limit_ns = RQ_MS(1)); /* its report is put off */
    WAIT_UNTIL(rq_watchdog_overdue() == count + 1);
    run_in_child(expect_nothing_overdue, NULL);
    gate_open(&hold.release);
    destroy(queue);
}

static void tasks_that_start_in_time_leave_nothing_to_wake_for(void)
{
    rq_queue *queue =
        QUEUE(.start_limit_ns = AN_HOUR, .capacity = 100, .on_late_start = hear, .context = &heard);
    for (int i = 0; i < 5000; i++)
        assert_ok(rq_submit_wait(queue, do_nothing, NULL, NULL, NULL, patiently()));
    assert_ok(rq_queue_close(queue));
    assert_returns(rq_post(queue, do_nothing, NULL), -ESHUTDOWN);
    destroy(queue);
    for (uint64_t before = RQ_FOREVER, deadline = patiently();
         before != rq_supervisor_wakeups().timeouts; sleep_ms(150)) {
        assert_true(now_ns() < deadline);
        before = rq_supervisor_wakeups().timeouts;
    }
    assert_int_equal(gate_count(&heard.heard), 0);
}

static void count_report_lines(const char *line, void *lines)
{
    if (strstr(line, "has waited"))
        gate_open(lines);
}

static void a_flood_of_reports_is_thinned_in_the_log_but_not_for_callbacks(void)
{
    enum {
        TASKS = 300
    };
    struct gate lines = {0};
    assert_ok(rq_log_set_sink(count_report_lines, &lines));
    rq_queue *queue = QUEUE(.start_limit_ns = RQ_MS(1));
    assert_ok(rq_queue_pause(queue));
    uint64_t began = now_ns();
    for (int i = 0; i < TASKS; i++) {
        post(queue, do_nothing, NULL);
        POST(queue, do_nothing, NULL, .on_late_start = hear, .context = &heard);
    }
    gate_wait_count(&heard.heard, TASKS);
    destroy(queue);
    assert_ok(rq_shutdown(patiently()));
    assert_in_range(gate_count(&lines), 20, 21 + (now_ns() - began) / RQ_MS(500));
}

static struct hold stopped;

static void hold_suspended(void *hold)
{
    gate_open(&((struct hold *)hold)->started);
    while (!gate_is_open(&((struct hold *)hold)->release))
        rq_sleep(RQ_MS(1));
}

static void a_stopped_and_continued_process_raises_no_false_alarm(void)
{
    const unsigned limit_ms = 300, stop_ms = 600;
    rq_queue_opts opts = {.watchdog_ns = RQ_MS(limit_ms),
                          .start_limit_ns = RQ_MS(limit_ms),
                          .on_overrun = hear,
                          .on_late_start = hear,
                          .context = &heard};
    rq_queue *threads = new_queue(&opts);
    opts.fibers = true;
    rq_queue *fibers = new_queue(&opts);
    uint64_t began = now_ns();
    post(threads, hold_blocked, &stopped);
    post(threads, do_nothing, NULL);
    post(fibers, hold_suspended, &stopped);
    gate_wait_count(&stopped.started, 2);
    sleep_ms(10); /* for the supervisor to have seen them */
    stand_still_for(stop_ms);

    /* All three are still watched, and none is charged with the stop. */
    report(&heard, 0);
    assert_true(now_ns() - began >= RQ_MS(stop_ms + limit_ms / 2));
    report(&heard, 2);
    gate_open(&stopped.release);
    destroy(threads);
    destroy(fibers);
}

static _Atomic(struct hold *) supervisors_hold;

/* The supervisor makes this call once a second, in the middle of a tick. */
/* NOLINTNEXTLINE(readability-inconsistent-*): the C library reserves its names */
int sched_getaffinity(pid_t pid, size_t size, cpu_set_t *set)
{
    char name[16];
    prctl(PR_GET_NAME, name);
    struct hold *hold = supervisors_hold;
    if (hold && strcmp(name, "rq-supervisor") == 0)
        hold_blocked(hold);
    memset(set, 0, size);
    return syscall(SYS_sched_getaffinity, pid, size, set) < 0 ? -1 : 0;
}

static void promise_4_a_limit_that_begins_while_the_supervisor_is_held_up_is_not_early(void)
{
    const unsigned limit_ms = 100;
    static struct hold hold, supervisor;
    rq_queue *queue = QUEUE(.on_late_start = hear, .context = &heard);
    occupy(queue, &hold);
    supervisors_hold = &supervisor;
    gate_wait(&supervisor.started);
    sleep_ms(2 * limit_ms);
    uint64_t submitted = now_ns();
    POST(queue, do_nothing, NULL, .start_limit_ns = RQ_MS(limit_ms));
    gate_open(&supervisor.release);
    const rq_overrun *late = report(&heard, 0);
    assert_in_range(late->elapsed_ns, RQ_MS(limit_ms), now_ns() - submitted);
    release_and_destroy(&hold, queue);
}

static _Atomic(struct hold *) reporters_start;

#if !UNDER_TSAN
/* NOLINTNEXTLINE(readability-inconsistent-*) */
int pthread_create(pthread_t *thread, const pthread_attr_t *attr, void *(*body)(void *), void *arg)
{
    __typeof__(pthread_create) *create = dlsym(RTLD_NEXT, "pthread_create");
    struct hold *hold = reporters_start;
    if (hold && rq_watchdog_overdue())
        hold_blocked(hold);
    return create(thread, attr, body, arg);
}
#endif

static void call_into_ringq(const rq_overrun *overrun, void *called)
{
    (void)overrun;
    rq_status status;
    assert_ok(rq_status_get(&status));
    gate_open(called);
}

static void await_gate(void *gate)
{
    gate_wait(gate);
}

static void a_stop_waits_for_a_report_whose_thread_has_yet_to_start(void)
{
    skip_under_tsan("clang's must have pthread_create() to itself");
    static struct hold start;
    static struct gate called;
    reporters_start = &start;
    rq_watchdog_set_limit(LIMIT);
    rq_watchdog_set_on_overrun(call_into_ringq, &called);
    assert_ok(rq_spawn(await_gate, &start.started));
    assert_ok(rq_join(patiently()));
    assert_returns(rq_stop(rq_after(RQ_MS(GRACE_MS))), -ETIMEDOUT);
    gate_open(&start.release);
    assert_ok(rq_stop(patiently()));
    assert_true(gate_is_open(&called));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ringq_test(a_second_report_tells_when_the_task_ends),
        ringq_test(a_task_sees_its_overrun_and_can_begin_anew),
        ringq_test(so_can_a_fiber),
        ringq_test(an_overrun_goes_along_when_the_task_is_first_suspended),
        ringq_test(a_task_that_keeps_resetting_its_limit_is_not_reported),
        ringq_test(a_running_task_is_asked_to_stop_by_a_cancel_or_with_its_queue),
        ringq_test(only_a_task_that_was_reported_is_late),
        ringq_test(promise_5_a_late_start_is_reported_while_every_worker_is_stuck),
        ringq_test(a_tasks_own_start_limit_and_callback_come_first_and_count_from_when_it_is_due),
        ringq_test(a_backlog_of_reports_costs_no_task_its_own_late_start),
        ringq_test(a_child_forked_during_a_backlog_of_reports_has_nothing_overdue),
        ringq_test(tasks_that_start_in_time_leave_nothing_to_wake_for),
        ringq_test(a_flood_of_reports_is_thinned_in_the_log_but_not_for_callbacks),
        ringq_test(a_stopped_and_continued_process_raises_no_false_alarm),
        ringq_test(promise_4_a_limit_that_begins_while_the_supervisor_is_held_up_is_not_early),
        ringq_test(a_stop_waits_for_a_report_whose_thread_has_yet_to_start),
    };
    return RUN_TESTS(tests);
}
