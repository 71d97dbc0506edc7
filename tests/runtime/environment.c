/* environment.c - the RINGQ_* variables, as people type them. */
#include "support/native.h"

#include <stdlib.h>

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
    static const char *const values[] = {"soon",  "50",     "-5ms",  "ms",    "5 parsecs",
                                         "5ms x", "1.2.3s", "1,5 s", "offer", "nan s"};
    for (size_t i = 0; i < COUNT(values); i++)
        expect_refusal("RINGQ_WATCHDOG", values[i]);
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

int main(void)
{
    const struct CMUnitTest tests[] = {
        ringq_test(the_watchdogs_limit_is_30_seconds_by_default),
        ringq_test(limits_may_have_any_case_and_spacing),
        ringq_test(a_bad_limit_is_refused_by_name_until_it_is_put_right),
        ringq_test(a_limit_from_the_environment_catches_a_stuck_task),
        ringq_test(the_programs_limit_wins_until_it_restores_the_default),
        ringq_test(a_bad_backend_is_refused_by_name),
    };
    return RUN_TESTS(tests);
}
