/* local.c - task-local values. note_drop() is the destructor, so dropped() lists what has ended. */
#include "actors.h"
#include "support/fibers.h"

static rq_local *key, *other;

static void set_label(void *label)
{
    assert_null(rq_local_get(key));
    assert_ok(rq_local_set(key, "replaced"));
    assert_ok(rq_local_set(key, label));
    assert_ptr_equal(rq_local_get(key), label);
}

static void each_task_and_thread_has_its_own_value_until_it_ends(void)
{
    assert_ok(rq_local_create(&key, note_drop));
    set_label("main");
    each_kind (kind)
        run_as(kind, set_label, "k");
    assert_string_equal(dropped(), "kkk");
    rq_queue *queue = QUEUE(.name = "serial");
    post(queue, set_label, "a");
    run_on(queue, set_label, "b");
    assert_string_equal(dropped(), "kkkab");
    destroy(queue);
    assert_string_equal(rq_local_get(key), "main");
    rq_local_destroy(key);
}

static void move_with_value(void *unused)
{
    (void)unused;
    struct move move;
    move_prepare(&move);
    set_label("a");
    move_to_another_thread(&move);
    assert_string_equal(rq_local_get(key), "a");
    move_finish(&move);
}

static void a_value_follows_its_fiber_to_another_thread(void)
{
    assert_ok(rq_local_create(&key, note_drop));
    run_as(FIBER, move_with_value, NULL);
    assert_string_equal(dropped(), "a");
    rq_local_destroy(key);
}

static void be_parent(void *unused)
{
    (void)unused;
    set_label("p");
    assert_ok(rq_spawn(set_label, "c"));
    assert_ok(rq_join(RQ_FOREVER));
    assert_string_equal(dropped(), "c");
    assert_string_equal(rq_local_get(key), "p");
}

static void a_child_neither_sees_nor_changes_its_parents_value(void)
{
    assert_ok(rq_local_create(&key, note_drop));
    run_as(FIBER, be_parent, NULL);
    assert_string_equal(dropped(), "cp");
    rq_local_destroy(key);
}

static void wait_and_set_again(void *label)
{
    assert_null(rq_local_get(other));
    assert_string_equal(rq_local_get(key), "a");
    rq_sleep(RQ_US(10));
    note_drop(label);
    if (*(char *)label == 'b')
        assert_ok(rq_local_set(other, "c"));
}

static void set_both(void *unused)
{
    (void)unused;
    set_label("a");
    assert_ok(rq_local_set(other, "b"));
}

static void destructors_run_in_reverse_and_may_wait_and_set_values(void)
{
    assert_ok(rq_local_create(&key, note_drop) | rq_local_create(&other, wait_and_set_again));
    each_kind (kind)
        run_as(kind, set_both, NULL);
    assert_string_equal(dropped(), "bcabcabca");
    rq_local_destroy(key);
    rq_local_destroy(other);
}

static void outlive_key(void *unused)
{
    (void)unused;
    assert_ok(rq_local_create(&key, note_drop));
    set_label("a");
    rq_local_destroy(key);
    assert_ok(rq_local_create(&key, note_drop));
    set_label("cleared");
    assert_ok(rq_local_set(key, NULL));
    rq_local_destroy(key);
    assert_ok(rq_local_create(&key, NULL));
    set_label("has no destructor");
    rq_local_destroy(key);
}

static void a_value_outlives_its_key_and_no_later_key_sees_it(void)
{
    run_as(THREAD_TASK, outlive_key, NULL);
    assert_string_equal(dropped(), "a");
}

static void a_value_set_by_a_workers_callback_ends_with_it(void)
{
    assert_ok(rq_local_create(&key, note_drop));
    rq_queue *queue = QUEUE(.name = "paused");
    assert_ok(rq_queue_pause(queue));
    for (int i = 0; i < 2; i++)
        assert_int_equal(
            outcome(SUBMIT(queue, do_nothing, "x", .expire_ns = 1, .on_drop = set_label)),
            RQ_TASK_EXPIRED);
    assert_string_equal(dropped(), "xx");
    destroy(queue);
    rq_local_destroy(key);
}

static void null_is_refused(void)
{
    assert_refused(rq_local_create(NULL, NULL), -EINVAL, "NULL");
    assert_refused(rq_local_set(NULL, "a"), -EINVAL, "NULL");
    assert_null(rq_local_get(NULL));
    rq_local_destroy(NULL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ringq_test(each_task_and_thread_has_its_own_value_until_it_ends),
        ringq_test(a_value_follows_its_fiber_to_another_thread),
        ringq_test(a_child_neither_sees_nor_changes_its_parents_value),
        ringq_test(destructors_run_in_reverse_and_may_wait_and_set_values),
        ringq_test(a_value_outlives_its_key_and_no_later_key_sees_it),
        ringq_test(a_value_set_by_a_workers_callback_ends_with_it),
        ringq_test(null_is_refused),
    };
    return RUN_TESTS(tests);
}
