/* attributes.c - task and queue attributes: defaults, ranges, NULL, and who owns a callback. */
#include "fixture.h"

#include <limits.h>
#include <string.h>

#define CENTURY_US UINT64_C(3153600000000000)

static void a_task_attribute_starts_with_the_defaults(void)
{
    ffrt_task_attr_t attr;
    memset(&attr, 0xff, sizeof attr);
    assert_int_equal(ffrt_task_attr_init(&attr), 0);
    assert_string_equal(ffrt_task_attr_get_name(&attr), "");
    assert_int_equal(ffrt_task_attr_get_qos(&attr), ffrt_qos_default);
    assert_int_equal(ffrt_task_attr_get_delay(&attr), 0);
    assert_int_equal(ffrt_task_attr_get_queue_priority(&attr), ffrt_queue_priority_low);
    assert_int_equal(ffrt_task_attr_get_stack_size(&attr), 1048576);
    assert_int_equal(ffrt_task_attr_get_timeout(&attr), 0);
    assert_null(ffrt_task_attr_get_timeout_callback(&attr));
    ffrt_task_attr_destroy(&attr);
}

static void a_queue_attribute_starts_with_the_defaults(void)
{
    ffrt_queue_attr_t attr;
    memset(&attr, 0xff, sizeof attr);
    assert_int_equal(ffrt_queue_attr_init(&attr), 0);
    assert_int_equal(ffrt_queue_attr_get_qos(&attr), ffrt_qos_default);
    assert_int_equal(ffrt_queue_attr_get_timeout(&attr), 0);
    assert_null(ffrt_queue_attr_get_callback(&attr));
    assert_int_equal(ffrt_queue_attr_get_max_concurrency(&attr), 1);
    assert_false(ffrt_queue_attr_get_thread_mode(&attr));
    ffrt_queue_attr_destroy(&attr);
}

static void a_null_task_attribute_is_ignored(void)
{
    assert_int_equal(ffrt_task_attr_init(NULL), -1);
    ffrt_task_attr_set_name(NULL, "name");
    ffrt_task_attr_set_qos(NULL, 1);
    ffrt_task_attr_set_delay(NULL, 1);
    ffrt_task_attr_set_queue_priority(NULL, ffrt_queue_priority_high);
    ffrt_task_attr_set_stack_size(NULL, 1);
    ffrt_task_attr_set_timeout(NULL, 1);
    ffrt_task_attr_set_timeout_callback(NULL, NULL);
    ffrt_task_attr_destroy(NULL);
    assert_null(ffrt_task_attr_get_name(NULL));
    assert_int_equal(ffrt_task_attr_get_qos(NULL), 2);
    assert_int_equal(ffrt_task_attr_get_delay(NULL), 0);
    assert_int_equal(ffrt_task_attr_get_queue_priority(NULL), 0);
    assert_int_equal(ffrt_task_attr_get_stack_size(NULL), 0);
    assert_int_equal(ffrt_task_attr_get_timeout(NULL), 0);
    assert_null(ffrt_task_attr_get_timeout_callback(NULL));
}

static void a_null_queue_attribute_is_ignored(void)
{
    assert_int_equal(ffrt_queue_attr_init(NULL), -1);
    ffrt_queue_attr_set_qos(NULL, 1);
    ffrt_queue_attr_set_timeout(NULL, 1);
    ffrt_queue_attr_set_callback(NULL, NULL);
    ffrt_queue_attr_set_max_concurrency(NULL, 1);
    ffrt_queue_attr_set_thread_mode(NULL, true);
    ffrt_queue_attr_destroy(NULL);
    assert_int_equal(ffrt_queue_attr_get_qos(NULL), 2);
    assert_int_equal(ffrt_queue_attr_get_timeout(NULL), 0);
    assert_null(ffrt_queue_attr_get_callback(NULL));
    assert_int_equal(ffrt_queue_attr_get_max_concurrency(NULL), 0);
    assert_false(ffrt_queue_attr_get_thread_mode(NULL));
}

static void a_name_of_any_length_is_copied_within_the_attribute(void)
{
    struct {
        uint32_t before; /* leaves the attribute aligned to 4 only */
        ffrt_task_attr_t attr;
        uint32_t after;
    } __attribute__((aligned(8))) fenced = {.before = 1, .after = 2};
    ffrt_task_attr_init(&fenced.attr);
    ffrt_task_attr_set_delay(&fenced.attr, 7);

    struct rng rng = rng_seeded();
    for (int i = 0; i < 2000; i++) {
        char name[300] = "", expected[sizeof name];
        memset(name, 'a' + i % 26, rng_below(&rng, sizeof name));
        memcpy(expected, name, sizeof name);
        ffrt_task_attr_set_name(&fenced.attr, name);
        memset(name, 0, sizeof name);
        ffrt_task_attr_set_name(&fenced.attr, NULL);
        assert_string_equal(ffrt_task_attr_get_name(&fenced.attr), expected);
    }
    assert_int_equal(ffrt_task_attr_get_delay(&fenced.attr), 7);
    assert_true(fenced.before == 1 && fenced.after == 2);
    ffrt_task_attr_destroy(&fenced.attr);
}

static void a_name_can_be_set_to_a_part_of_itself(void)
{
    char name[200] = "";
    for (size_t i = 0; i + 1 < sizeof name; i++)
        name[i] = (char)('a' + i % 26);
    ffrt_task_attr_t attr = named(name);
    for (const char *rest = name + 1; *rest; rest++) {
        ffrt_task_attr_set_name(&attr, ffrt_task_attr_get_name(&attr) + 1);
        assert_string_equal(ffrt_task_attr_get_name(&attr), rest);
    }
    ffrt_task_attr_destroy(&attr);
}

static void a_class_out_of_range_is_mapped(void)
{
    static const int cases[][2] = {{INT_MIN, -1}, {-2, -1}, {-1, -1}, {0, 0},
                                   {3, 3},        {5, 5},   {6, 2},   {INT_MAX, 2}};
    ffrt_task_attr_t task = named("");
    ffrt_queue_attr_t queue;
    ffrt_queue_attr_init(&queue);
    for (size_t i = 0; i < COUNT(cases); i++) {
        ffrt_task_attr_set_qos(&task, cases[i][0]);
        ffrt_queue_attr_set_qos(&queue, cases[i][0]);
        assert_int_equal(ffrt_task_attr_get_qos(&task), cases[i][1]);
        assert_int_equal(ffrt_queue_attr_get_qos(&queue), cases[i][1]);
    }
}

static void times_are_clamped(void)
{
    static const struct {
        uint64_t given, delay, task_timeout, queue_timeout;
    } cases[] = {
        {0, 0, 100000, 1000},
        {1001, 1001, 100000, 1001},
        {100001, 100001, 100001, 100001},
        {CENTURY_US + 1, CENTURY_US, CENTURY_US, CENTURY_US},
        {UINT64_MAX, CENTURY_US, CENTURY_US, CENTURY_US},
    };
    ffrt_task_attr_t task = named("");
    ffrt_queue_attr_t queue;
    ffrt_queue_attr_init(&queue);
    for (size_t i = 0; i < COUNT(cases); i++) {
        ffrt_task_attr_set_delay(&task, cases[i].given);
        ffrt_task_attr_set_timeout(&task, cases[i].given);
        ffrt_queue_attr_set_timeout(&queue, cases[i].given);
        assert_int_equal(ffrt_task_attr_get_delay(&task), cases[i].delay);
        assert_int_equal(ffrt_task_attr_get_timeout(&task), cases[i].task_timeout);
        assert_int_equal(ffrt_queue_attr_get_timeout(&queue), cases[i].queue_timeout);
    }
}

static void a_priority_out_of_range_is_ignored(void)
{
    for (int priority = -2; priority < 7; priority++) {
        ffrt_task_attr_t attr = ranked(ffrt_queue_priority_high);
        ffrt_task_attr_set_queue_priority(&attr, (ffrt_queue_priority_t)priority);
        assert_int_equal(ffrt_task_attr_get_queue_priority(&attr),
                         priority >= 0 && priority <= 4 ? priority : ffrt_queue_priority_high);
    }
}

static void a_concurrency_below_one_is_ignored(void)
{
    ffrt_queue_attr_t attr;
    ffrt_queue_attr_init(&attr);
    ffrt_queue_attr_set_max_concurrency(&attr, 7);
    ffrt_queue_attr_set_max_concurrency(&attr, 0);
    ffrt_queue_attr_set_max_concurrency(&attr, -1);
    assert_int_equal(ffrt_queue_attr_get_max_concurrency(&attr), 7);
}

static void stack_size_and_thread_mode_are_stored_as_given(void)
{
    ffrt_task_attr_t task = named("");
    ffrt_task_attr_set_stack_size(&task, 1);
    assert_int_equal(ffrt_task_attr_get_stack_size(&task), 1);
    ffrt_queue_attr_t queue;
    ffrt_queue_attr_init(&queue);
    ffrt_queue_attr_set_thread_mode(&queue, true);
    assert_true(ffrt_queue_attr_get_thread_mode(&queue));
}

static void a_replaced_callback_is_destroyed_and_null_replaces_nothing(void)
{
    static struct probe first, second;
    ffrt_queue_attr_t attr;
    ffrt_queue_attr_init(&attr);
    ffrt_queue_attr_set_callback(&attr, function_for(&first));
    ffrt_function_header_t *kept = function_for(&second);
    ffrt_queue_attr_set_callback(&attr, kept);
    assert_calls(&first, 0, 1);

    ffrt_queue_attr_set_callback(&attr, NULL);
    ffrt_queue_attr_set_callback(&attr, kept);
    assert_ptr_equal(ffrt_queue_attr_get_callback(&attr), kept);
    assert_calls(&second, 0, 0);
    ffrt_queue_attr_destroy(&attr);
    ffrt_queue_attr_destroy(&attr);
    assert_calls(&second, 0, 1);
}

/* Several rounds, so that a block which has been a callback becomes one again. */
static void m10_a_shared_callback_is_destroyed_with_its_last_attribute(void)
{
    static struct probe callback;
    for (unsigned round = 0; round < 3; round++) {
        ffrt_task_attr_t one = named(""), other = named("");
        ffrt_task_attr_set_timeout_callback(&one, function_for(&callback));
        ffrt_task_attr_set_timeout_callback(&other, ffrt_task_attr_get_timeout_callback(&one));
        ffrt_task_attr_destroy(&one);
        ffrt_task_attr_destroy(&one);
        assert_calls(&callback, 0, round);
        ffrt_task_attr_destroy(&other);
        assert_calls(&callback, 0, round + 1);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        isolated_test(a_task_attribute_starts_with_the_defaults),
        isolated_test(a_queue_attribute_starts_with_the_defaults),
        isolated_test(a_null_task_attribute_is_ignored),
        isolated_test(a_null_queue_attribute_is_ignored),
        isolated_test(a_name_of_any_length_is_copied_within_the_attribute),
        isolated_test(a_name_can_be_set_to_a_part_of_itself),
        isolated_test(a_class_out_of_range_is_mapped),
        isolated_test(times_are_clamped),
        isolated_test(a_priority_out_of_range_is_ignored),
        isolated_test(a_concurrency_below_one_is_ignored),
        isolated_test(stack_size_and_thread_mode_are_stored_as_given),
        isolated_test(a_replaced_callback_is_destroyed_and_null_replaces_nothing),
        isolated_test(m10_a_shared_callback_is_destroyed_with_its_last_attribute),
    };
    return RUN_TESTS(tests);
}
