/* raw_fiber.c - switches between stacks that the program owns. */
#include "support/native.h"

#include <string.h>

static rq_raw_fiber home, fibers[2];
static char stacks[2][256 << 10];

static void count_in_halves(void *out)
{
    char *frame = __builtin_frame_address(0);
    assert_true(frame > stacks[0] && frame < stacks[1]);
    assert_int_equal((uintptr_t)frame % 16, 0);
    for (int i = 1;; i++) {
        *(double *)out = i / 2.0;
        rq_raw_fiber_switch(&fibers[0], &home);
    }
}

static void a_generator_keeps_its_place_on_an_unaligned_stack(void)
{
    double value = 0, sum = 0;
    memset(&home, 0xff, sizeof home);
    assert_ok(rq_raw_fiber_init(&fibers[0], count_in_halves, &value, stacks[0] + 3,
                                sizeof stacks[0] - 8));
    for (int i = 0; i < 100; i++) {
        rq_raw_fiber_switch(&home, &fibers[0]);
        sum += value;
    }
    assert_true(sum == 2525);
    assert_int_equal(threads_named("rq-").count, 0);
}

static void call_the_other(void *unused)
{
    (void)unused;
    note_run("a");
    rq_raw_fiber_switch(&fibers[0], &fibers[1]);
    note_run("c");
    rq_raw_fiber_switch(&fibers[0], &home);
    note_run("e");
}

static void resume(void *fiber)
{
    rq_raw_fiber_switch(&home, fiber);
}

static void a_fiber_that_returns_goes_back_to_its_resumer_on_any_thread(void)
{
    struct user_thread other;
    assert_ok(rq_raw_fiber_init(&fibers[0], call_the_other, NULL, stacks[0], sizeof stacks[0]));
    assert_ok(rq_raw_fiber_init(&fibers[1], note_run, "b", stacks[1], sizeof stacks[1]));
    resume(&fibers[0]);
    note_run("d");
    start_thread(&other, resume, &fibers[0]);
    join_thread(&other);
    resume(&fibers[0]);
    resume(&home);
    assert_string_equal(ran(), "abcde");
}

static void a_missing_or_tiny_stack_is_refused(void)
{
    assert_refused(rq_raw_fiber_init(&home, do_nothing, NULL, NULL, 4096), -EINVAL, "NULL");
    assert_refused(rq_raw_fiber_init(&home, NULL, NULL, stacks, 4096), -EINVAL, "NULL");
    assert_refused(rq_raw_fiber_init(&home, do_nothing, NULL, stacks, RQ_RAW_FIBER_STACK_MIN - 1),
                   -EINVAL, "at least");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ringq_test(a_generator_keeps_its_place_on_an_unaligned_stack),
        ringq_test(a_fiber_that_returns_goes_back_to_its_resumer_on_any_thread),
        ringq_test(a_missing_or_tiny_stack_is_refused),
    };
    return RUN_TESTS(tests);
}
