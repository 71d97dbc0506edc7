/* batch_category.c - batches that share a category. */
#include "batch_support.h"

#include <poll.h>

static struct hold hold;
static struct occupancy occupancy;

static void a_category_can_be_defined_again_only_as_it_is(void)
{
    CATEGORY("c", .max_concurrency = 2, .qos = RQ_QOS_UTILITY);
    CATEGORY("c", .max_concurrency = 2, .qos = RQ_QOS_UTILITY);
    assert_refused(rq_category_define("c", NULL), -EEXIST, "other options");
    assert_refused(rq_category_define("", NULL), -EINVAL, "name");
    assert_refused(rq_category_define("d", &(rq_category_opts){3, 2, 0, 0}), -EINVAL, "default");
    rq_batch *batch;
    assert_refused(
        rq_batch_create(&batch, &(rq_batch_opts){.category = "c", .qos = RQ_QOS_DEFAULT}), -EINVAL,
        "utility");
}

static void check_class(void *unused)
{
    (void)unused;
    assert_int_equal(rq_current_qos(), RQ_QOS_USER_INITIATED);
}

static void expect_workers(rq_batch *batch, int workers)
{
    struct hold own = {0};
    for (int i = 0; i < 8; i++)
        add_call(batch, hold_blocked, &own);
    add_call(batch, check_class, NULL);
    gate_wait_count(&own.started, (unsigned)workers);
    assert_int_equal(progress_of(batch).assigned_workers, workers);
    gate_open(&own.release);
    finish(batch, 0);
}

static void a_category_sets_the_default_and_the_most_workers_and_the_class(void)
{
    CATEGORY("c", .default_concurrency = 3, .max_concurrency = 5, .qos = RQ_QOS_USER_INITIATED);
    expect_workers(BATCH(.category = "c"), 3);
    expect_workers(BATCH(.category = "c", .concurrency = 100), 5);
}

static void a_late_batch_gets_an_equal_share_whatever_its_workers(void)
{
    CATEGORY("c", .total_concurrency = 4);
    rq_batch *early = BATCH(.category = "c", .concurrency = 32);
    rq_batch *late = BATCH(.category = "c", .concurrency = 4);
    struct hold first = {0};
    for (int i = 0; i < 40; i++)
        add_call(early, hold_blocked, i < 4 ? &first : &hold);
    gate_wait_count(&first.started, 4);
    for (int i = 0; i < 4; i++)
        add_call(late, hold_blocked, &hold);
    sleep_ms(GRACE_MS);
    assert_false(gate_is_open(&hold.started));

    gate_open(&first.release);
    gate_wait_count(&hold.started, 4);
    assert_int_equal(progress_of(early).running, 2);
    assert_int_equal(progress_of(late).running, 2);
    gate_open(&hold.release);
    finish(early, 0);
    finish(late, 0);
}

static void be_active(void)
{
    occupancy_enter(&occupancy);
    sched_yield();
    occupancy_leave(&occupancy);
}

static int nest(rq_unit *unit, void *args)
{
    (void)unit;
    int depth = *(int *)args;
    be_active();
    if (depth) {
        rq_batch *inner = BATCH(.category = "c", .concurrency = 2, .capacity = 2);
        for (int i = 0; i < 4; i++)
            add_number(inner, nest, depth - 1);
        finish(inner, 0);
        be_active();
    }
    return 0;
}

static void nest_within(int limit)
{
    occupancy.limit = limit;
    CATEGORY("c", .total_concurrency = limit);
    rq_batch *outer = BATCH(.category = "c", .concurrency = 3);
    for (int i = 0; i < 6; i++)
        add_number(outer, nest, 2);
    finish(outer, 0);
}

static void nested_batches_finish_within_a_limit_of_one(void)
{
    nest_within(1);
}

static void nested_batches_finish_within_a_limit_of_two(void)
{
    nest_within(2);
}

static int poll_inner_batch(rq_unit *unit, void *uses_fd)
{
    (void)unit;
    rq_batch *inner = BATCH(.category = "c");
    add_number(inner, return_number, 0);
    if (*(int *)uses_fd) {
        struct pollfd readable = {.fd = rq_batch_fd(inner), .events = POLLIN};
        assert_int_equal(poll(&readable, 1, PATIENCE_NS / 1000000), 1);
    }
    WAIT_UNTIL(rq_batch_wait(inner, 0) == 0);
    return rq_batch_destroy(inner);
}

static void a_unit_that_polls_a_nested_batch_does_not_deadlock(void)
{
    CATEGORY("c", .total_concurrency = 1);
    rq_batch *outer = BATCH(.category = "c", .concurrency = 1);
    for (int i = 0; i < 4; i++)
        add_number(outer, poll_inner_batch, i % 2);
    finish(outer, 0);
}

static int poll_only_once(rq_unit *unit, void *unused)
{
    (void)unit, (void)unused;
    struct hold inner_hold = {0};
    rq_batch *inner = BATCH(.category = "c"), *empty = BATCH(.category = "c");
    add_call(inner, hold_blocked, &inner_hold);
    assert_returns(rq_batch_wait(inner, 0), -ETIMEDOUT);
    finish(empty, 0);
    gate_wait(&inner_hold.started);
    gate_open(&inner_hold.release);
    finish(inner, 0);

    rq_batch *unrelated = BATCH(.concurrency = 1); /* it needs no place */
    rq_batch_pause(unrelated);
    add_number(unrelated, return_number, 0);
    assert_returns(rq_batch_wait(unrelated, 0), -ETIMEDOUT);
    hold_blocked(&hold);
    rq_batch_resume(unrelated);
    finish(unrelated, 0);
    return 0;
}

static void one_poll_lets_a_nested_batch_start_and_the_next_wait_takes_the_place_back(void)
{
    CATEGORY("c", .total_concurrency = 1);
    rq_batch *outer = BATCH(.category = "c"), *other = BATCH(.category = "c");
    add_number(outer, poll_only_once, 0);
    gate_wait(&hold.started);
    add_call(other, note_run, "a");
    sleep_ms(GRACE_MS);
    assert_string_equal(ran(), "");
    gate_open(&hold.release);
    finish(other, 0);
    finish(outer, 0);
}

static void a_batch_that_waits_for_a_place_can_be_destroyed(void)
{
    CATEGORY("c", .total_concurrency = 1);
    rq_batch *holder = BATCH(.category = "c"), *doomed = BATCH(.category = "c");
    add_call(holder, hold_blocked, &hold);
    gate_wait(&hold.started);
    add_call(doomed, note_run, "doomed");
    assert_returns(rq_batch_cancel_all(doomed), 1);
    assert_ok(rq_batch_destroy(doomed));
    add_call(holder, note_run, "a");
    gate_open(&hold.release);
    finish(holder, 0);
    assert_string_equal(ran(), "a");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ringq_test(a_category_can_be_defined_again_only_as_it_is),
        ringq_test(a_category_sets_the_default_and_the_most_workers_and_the_class),
        ringq_test(a_late_batch_gets_an_equal_share_whatever_its_workers),
        ringq_test(nested_batches_finish_within_a_limit_of_one),
        ringq_test(nested_batches_finish_within_a_limit_of_two),
        ringq_test(a_unit_that_polls_a_nested_batch_does_not_deadlock),
        ringq_test(one_poll_lets_a_nested_batch_start_and_the_next_wait_takes_the_place_back),
        ringq_test(a_batch_that_waits_for_a_place_can_be_destroyed),
    };
    return RUN_TESTS(tests);
}
