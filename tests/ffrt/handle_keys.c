/* handle_keys.c - a general task's handle is a key that the task writes. */
#include "fixture.h"

static struct hold hold;
static struct probe first = {.letter = 'a', .on_exec = dawdle},
                    second = {.letter = 'b', .on_exec = dawdle}, third = {.letter = 'c'};

static void the_data_tag_waits_for_the_task_even_a_delayed_one(void)
{
    ffrt_task_attr_t later = delayed(20 * MS_US);
    ffrt_task_handle_t a = ffrt_submit_h_base(function_for(&first), NULL, NULL, &later);
    ffrt_task_handle_t b = ffrt_submit_h_base(function_for(&second), DEPS(KEY(a)), NULL, NULL);
    ffrt_wait_deps(DEPS(KEY(b)));
    assert_string_equal(trace(), "ab");
    ffrt_task_handle_destroy(a);
    ffrt_task_handle_destroy(b);
}

static void a_released_handle_still_stands_for_its_unfinished_task(void)
{
    ffrt_submit_f(hold_blocked, &hold, NULL, DEPS(KEY(&hold)), NULL);
    ffrt_task_handle_t a = ffrt_submit_h_base(function_for(&first), DEPS(KEY(&hold)), NULL, NULL);
    ffrt_submit_f(NULL, NULL, DEPS(KEY(a)), NULL, NULL);
    assert_int_equal(ffrt_task_handle_dec_ref(a), 2); /* the data tag took no reference */
    ffrt_submit_base(function_for(&third), DEPS(KEY(a)), NULL, NULL);
    dawdle(NULL);
    gate_open(&hold.release);
    ffrt_wait();
    assert_string_equal(trace(), "ac");
    ffrt_wait_deps(DEPS(KEY(a))); /* now it is only an address */
}

static void a_task_with_the_handle_as_output_is_its_next_writer(void)
{
    ffrt_task_handle_t a = ffrt_submit_h_base(function_for(&first), NULL, NULL, NULL);
    ffrt_submit_base(function_for(&second), NULL, DEPS(KEY(a)), NULL);
    ffrt_submit_base(function_for(&third), DEPS(KEY(a)), NULL, NULL);
    ffrt_submit_base(function_for(&third), DEPS(TASK(a)), NULL, NULL);
    ffrt_wait();
    assert_string_equal(trace(), "abcc");

    ffrt_submit_base(function_for(&second), NULL, DEPS(KEY(a)), NULL);
    ffrt_wait_deps(DEPS(TASK(a)));
    assert_string_equal(trace(), "abccb");
    ffrt_task_handle_destroy(a);
}

static void a_queue_tasks_handle_is_no_key(void)
{
    ffrt_queue_t queue = serial_queue();
    ffrt_task_handle_t held = ffrt_queue_submit_h_f(queue, hold_blocked, &hold, NULL);
    ffrt_wait_deps(DEPS(KEY(held)));
    gate_open(&hold.release);
    wait_and_destroy(held);
    finish(queue);
}

static void set_flag(void *flag)
{
    *(bool *)flag = true;
}

static void check_flag(void *flag)
{
    assert_true(*(bool *)flag);
}

/* Enough are unfinished at once to give the table depth, and they end in a random order. */
static void every_one_of_many_handles_is_found(void)
{
    static ffrt_task_handle_t handles[4000];
    static bool flags[COUNT(handles)];
    struct rng rng = rng_seeded();
    ffrt_submit_f(hold_blocked, &hold, NULL, DEPS(KEY(&hold)), NULL);
    for (size_t i = 0; i < COUNT(handles); i++) {
        ffrt_task_attr_t attr = delayed(rng_below(&rng, 50 * MS_US));
        handles[i] = ffrt_submit_h_f(set_flag, &flags[i], DEPS(KEY(&hold)), NULL, &attr);
    }
    gate_open(&hold.release);
    for (size_t i = 0; i < COUNT(handles); i++) {
        ffrt_submit_f(check_flag, &flags[i], DEPS(KEY(handles[i])), NULL, NULL);
        ffrt_task_handle_destroy(handles[i]);
    }
    ffrt_wait();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        isolated_test(the_data_tag_waits_for_the_task_even_a_delayed_one),
        isolated_test(a_released_handle_still_stands_for_its_unfinished_task),
        isolated_test(a_task_with_the_handle_as_output_is_its_next_writer),
        isolated_test(a_queue_tasks_handle_is_no_key),
        isolated_test(every_one_of_many_handles_is_found),
    };
    return RUN_TESTS(tests);
}
