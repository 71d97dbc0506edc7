/* environment.c - the RINGQ_* variables, as people type them. */
#include "support/native.h"

#include <stdlib.h>
#include <string.h>

static void restart_with(const char *variable, const char *value)
{
    assert_ok(rq_stop(patiently()));
    assert_int_equal(setenv(variable, value, 1), 0);
}

static void the_watchdogs_limit_is_30_seconds_by_default(void)
{
    assert_int_equal(rq_watchdog_limit(), RQ_SEC(30));
    destroy(new_queue(NULL));
    assert_int_equal(rq_watchdog_limit(), RQ_SEC(30));
}

static void limits_may_have_any_case_and_spacing(void)
{
    static const struct {
        const char *text;
        uint64_t limit;
    } cases[] = {
        {"500ms", RQ_MS(500)},
        {" 50 MS ", RQ_MS(50)},
        {"2 s", RQ_SEC(2)},
        {"1.5s", RQ_MS(1500)},
        {"\t250us\n", RQ_US(250)},
        {"2 Min", RQ_SEC(120)},
        {"\"30s\"", RQ_SEC(30)},
        {" '45s'\r", RQ_SEC(45)},
        {"\" 2 hours \"", RQ_SEC(7200)},
        {"1m30s", RQ_SEC(90)},
        {"1 h 1 minute 0.5s", RQ_MS(3660500)},
        {"40 seconds", RQ_SEC(40)},
        {".1s", RQ_MS(100)},
        {"7\xc2\xb5s", RQ_US(7)},
        {"1d", RQ_SEC(86400)},
        {"0.01ns", 1},
        {"0s", RQ_FOREVER},
        {"0", RQ_FOREVER},
        {"false", RQ_FOREVER},
        {"\"No\"", RQ_FOREVER},
        {"true", RQ_SEC(30)},
        {"\"\"", RQ_SEC(30)},
        {"off", RQ_FOREVER},
        {"", RQ_SEC(30)},
        {" Off ", RQ_FOREVER},
        {"  ", RQ_SEC(30)},
        {"99999999999999999999999 s", RQ_FOREVER},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        restart_with("RINGQ_WATCHDOG", cases[i].text);
        destroy(new_queue(NULL));
        assert_int_equal(rq_watchdog_limit(), cases[i].limit);
    }
}

static void expect_refusal(const char *variable, const char *value)
{
    restart_with(variable, value);
    rq_queue *queue;
    assert_refused(rq_queue_create(&queue, NULL), -EINVAL, variable);
    assert_contains(rq_last_error(), value);
    assert_null(queue);
    WAIT_UNTIL(threads_named("rq-").count == 0);
}

static void a_bad_limit_is_refused_by_name_until_it_is_put_right(void)
{
    static const char *const values[] = {"soon",   "50",    "-5ms",  "ms",    "5 parsecs", "5ms x",
                                         "1.2.3s", "1,5 s", "offer", "nan s", "1m30",      "1",
                                         ". s",    "\"30s", "1e3s",  "on off"};
    for (size_t i = 0; i < COUNT(values); i++)
        expect_refusal("RINGQ_WATCHDOG", values[i]);
    expect_refusal("RINGQ_WATCHDOG", "30");
    assert_contains(rq_last_error(), "unit");
    restart_with("RINGQ_WATCHDOG", "1s");
    destroy(new_queue(NULL));
}

static void a_limit_from_the_environment_catches_a_stuck_task(void)
{
    struct hold hold = {0};
    restart_with("RINGQ_WATCHDOG", " 50 MS ");
    rq_queue *queue = QUEUE(.name = "stuck-queue");
    capture_begin();
    uint64_t submitted = now_ns();
    occupy(queue, &hold);
    WAIT_UNTIL(captured("stuck-queue"));
    capture_end();
    assert_in_range(now_ns(), submitted + RQ_MS(50), RQ_FOREVER);
    release_and_destroy(&hold, queue);
}

static void the_programs_limit_wins_until_it_restores_the_default(void)
{
    restart_with("RINGQ_WATCHDOG", "2s");
    rq_watchdog_set_limit(RQ_SEC(7));
    destroy(new_queue(NULL));
    assert_int_equal(rq_watchdog_limit(), RQ_SEC(7));
    rq_watchdog_set_limit(0);
    assert_int_equal(rq_watchdog_limit(), RQ_SEC(2));
}

static void a_bad_backend_is_refused_by_name(void)
{
    expect_refusal("RINGQ_BACKEND", "kqueue");
}

static void every_variable_may_have_quotes_and_a_line_end(void)
{
    restart_with("RINGQ_BACKEND", "\"Poll\"\r");
    restart_with("RINGQ_CGROUP", "'disabled'\r\n");
    rq_status status;
    assert_ok(rq_status_get(&status));
    assert_int_equal(status.backend, RQ_BACKEND_POLL);
    assert_int_equal(status.cgroup_version, 0);
    assert_int_equal(status.cgroup_error, 0);
}

static void a_trace_that_is_only_switched_on_asks_for_a_file(void)
{
    expect_refusal("RINGQ_TRACE", "on");
    expect_refusal("RINGQ_TRACE", "1");
    assert_contains(rq_last_error(), "name of a file");
}

static void an_overlong_value_is_refused(void)
{
    static char value[4097];
    memset(value, 'x', sizeof value - 1);
    restart_with("RINGQ_TRACE", value);
    assert_refused(rq_queue_create(&(rq_queue *){NULL}, NULL), -EINVAL, "4095");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ringq_test(the_watchdogs_limit_is_30_seconds_by_default),
        ringq_test(limits_may_have_any_case_and_spacing),
        ringq_test(a_bad_limit_is_refused_by_name_until_it_is_put_right),
        ringq_test(a_limit_from_the_environment_catches_a_stuck_task),
        ringq_test(the_programs_limit_wins_until_it_restores_the_default),
        ringq_test(a_bad_backend_is_refused_by_name),
        ringq_test(every_variable_may_have_quotes_and_a_line_end),
        ringq_test(a_trace_that_is_only_switched_on_asks_for_a_file),
        ringq_test(an_overlong_value_is_refused),
    };
    return RUN_TESTS(tests);
}
