/* ordering.c - which queues can be made, and when and in which class their tasks run. */
#include "fixture.h"

#include <limits.h>
#include <string.h>

static struct hold hold;
static struct probe a = {.letter = 'a'}, b = {.letter = 'b'}, c = {.letter = 'c'},
                    d = {.letter = 'd'}, e = {.letter = 'e'};

static void submit_ranked(ffrt_queue_t queue, struct probe *probe, int priority)
{
    ffrt_task_attr_t attr = ranked((ffrt_queue_priority_t)priority);
    ffrt_queue_submit(queue, function_for(probe), &attr);
}

static void only_serial_and_concurrent_queues_can_be_made(void)
{
    static const int types[] = {-1, ffrt_queue_max, 3, 4, 5};
    for (size_t i = 0; i < COUNT(types); i++) {
        capture_begin();
        ffrt_queue_t queue = ffrt_queue_create((ffrt_queue_type_t)types[i], "name", NULL);
        assert_contains(capture_end(), "neither serial nor concurrent");
        assert_null(queue);
    }
}

static void a_queue_takes_any_name_and_any_concurrency(void)
{
    char long_name[1000] = "";
    memset(long_name, 'n', sizeof long_name - 1);
    ffrt_queue_t queues[] = {ffrt_queue_create(ffrt_queue_serial, NULL, NULL),
                             ffrt_queue_create(ffrt_queue_concurrent, long_name, NULL),
                             concurrent_queue(INT_MAX)};
    for (size_t i = 0; i < COUNT(queues); i++) {
        wait_and_destroy(ffrt_queue_submit_h(queues[i], function_for(&a), NULL));
        ffrt_queue_destroy(queues[i]);
    }
    assert_string_equal(trace(), "aaa");
}

static void there_is_no_main_or_current_queue(void)
{
    assert_null(ffrt_get_main_queue());
    assert_null(ffrt_get_current_queue());
}

static void a_serial_queue_ignores_priority_class_and_max_concurrency(void)
{
    ffrt_queue_attr_t wide;
    ffrt_queue_attr_init(&wide);
    ffrt_queue_attr_set_max_concurrency(&wide, 4);
    ffrt_queue_t queue = ffrt_queue_create(ffrt_queue_serial, "serial", &wide);
    occupy(queue, &hold);

    submit_ranked(queue, &a, ffrt_queue_priority_idle);
    ffrt_queue_submit(queue, function_for(&b), NULL);
    ffrt_task_attr_t urgent = ranked(ffrt_queue_priority_immediate);
    ffrt_task_attr_set_qos(&urgent, ffrt_qos_user_interactive);
    ffrt_queue_submit(queue, function_for(&c), &urgent);
    assert_int_equal(ffrt_queue_get_task_cnt(queue), 3);
    gate_open(&hold.release);
    finish(queue);
    assert_string_equal(trace(), "abc");
}

static void a_concurrent_queue_starts_tasks_by_priority_then_arrival(void)
{
    ffrt_queue_t queue = concurrent_queue(1);
    occupy(queue, &hold);
    submit_ranked(queue, &e, ffrt_queue_priority_idle);
    submit_ranked(queue, &c, ffrt_queue_priority_low);
    submit_ranked(queue, &d, 4); /* runs as low */
    submit_ranked(queue, &c, ffrt_queue_priority_low);
    submit_ranked(queue, &b, ffrt_queue_priority_high);
    submit_ranked(queue, &a, ffrt_queue_priority_immediate);
    gate_open(&hold.release);
    finish(queue);
    assert_string_equal(trace(), "abcdce");
}

static void a_concurrent_queue_runs_as_many_tasks_as_it_has_slots(void)
{
    ffrt_queue_t queue = concurrent_queue(3);
    for (int i = 0; i < 5; i++)
        ffrt_queue_submit_f(queue, hold_blocked, &hold, NULL);
    assert_int_equal(ffrt_queue_get_task_cnt(queue), 2);
    gate_wait_count(&hold.started, 3);
    sleep_ms(30);
    assert_int_equal(gate_count(&hold.started), 3);
    gate_open(&hold.release);
    gate_wait_count(&hold.started, 5);
    ffrt_queue_destroy(queue);
}

static void a_task_takes_a_free_slot_at_once_whatever_its_priority(void)
{
    for (unsigned round = 1; round <= 200; round++) {
        ffrt_queue_t queue = round % 2 ? concurrent_queue(1) : serial_queue();
        struct hold first = {0};
        ffrt_task_attr_t idle = ranked(ffrt_queue_priority_idle);
        ffrt_task_handle_t handle = ffrt_queue_submit_h_f(queue, hold_blocked, &first, &idle);
        submit_ranked(queue, &a, ffrt_queue_priority_immediate);
        assert_int_equal(ffrt_queue_cancel(handle), 1);
        assert_int_equal(ffrt_queue_get_task_cnt(queue), 1);
        ffrt_queue_cancel_all(queue);
        gate_open(&first.release);
        ffrt_queue_destroy(queue);
        assert_true(gate_is_open(&first.started));
        assert_calls(&a, 0, round);
        ffrt_task_handle_destroy(handle);
    }
}

static void a_delayed_task_is_never_early_and_holds_nothing_up(void)
{
    ffrt_queue_t queue = serial_queue();
    ffrt_task_attr_t distant = delayed(UINT64_MAX), soon = delayed(20 * MS_US);
    ffrt_queue_submit(queue, function_for(&a), &distant);
    uint64_t submitted = now_ns();
    wait_and_destroy(ffrt_queue_submit_h(queue, function_for(&b), &soon));
    assert_true(now_ns() - submitted >= 20 * MS_NS);
    assert_int_equal(ffrt_queue_get_task_cnt(queue), 1);
    finish(queue);
    assert_string_equal(trace(), "b");
}

static void the_latest_task_at_the_head_runs_first(void)
{
    ffrt_queue_t queue = serial_queue();
    occupy(queue, &hold);
    ffrt_queue_submit(queue, function_for(&c), NULL);
    ffrt_queue_submit_head(queue, function_for(&b), NULL);
    ffrt_task_attr_t attr = named("first");
    ffrt_task_handle_destroy(ffrt_queue_submit_head_h(queue, function_for(&a), &attr));
    gate_open(&hold.release);
    finish(queue);
    assert_string_equal(trace(), "abc");
}

static void m7_the_head_of_a_concurrent_queue_is_within_a_priority(void)
{
    ffrt_queue_t queue = concurrent_queue(1);
    occupy(queue, &hold);
    submit_ranked(queue, &c, ffrt_queue_priority_low);
    submit_ranked(queue, &a, ffrt_queue_priority_high);
    ffrt_queue_submit_head(queue, function_for(&b), NULL);
    gate_open(&hold.release);
    finish(queue);
    assert_string_equal(trace(), "abc");
}

static void m7_a_task_at_the_head_keeps_its_delay_and_can_be_cancelled(void)
{
    ffrt_queue_t queue = serial_queue();
    occupy(queue, &hold);
    ffrt_queue_submit(queue, function_for(&a), NULL);
    ffrt_task_attr_t distant = delayed(HOUR_US);
    ffrt_queue_submit_head(queue, function_for(&b), &distant);
    ffrt_task_handle_t handle = ffrt_queue_submit_head_h(queue, function_for(&c), NULL);
    assert_int_equal(ffrt_queue_cancel(handle), 0);
    ffrt_task_handle_destroy(handle);
    gate_open(&hold.release);
    finish(queue);
    assert_string_equal(trace(), "a");
}

static void note_class(void *seen)
{
    *(ffrt_qos_t *)seen = ffrt_this_task_get_qos();
}

static void a_task_runs_in_its_own_class_unless_that_is_inherit_or_default(void)
{
    assert_int_equal(ffrt_this_task_get_qos(), ffrt_qos_default);
    for (ffrt_qos_t of_queue = ffrt_qos_inherit; of_queue <= ffrt_qos_max; of_queue++) {
        ffrt_queue_attr_t queue_attr;
        ffrt_queue_attr_init(&queue_attr);
        ffrt_queue_attr_set_qos(&queue_attr, of_queue);
        ffrt_queue_t queue = ffrt_queue_create(ffrt_queue_serial, "classes", &queue_attr);
        ffrt_qos_t inherited = of_queue == ffrt_qos_inherit ? ffrt_qos_default : of_queue;

        for (ffrt_qos_t of_task = ffrt_qos_inherit; of_task <= ffrt_qos_max; of_task++) {
            ffrt_task_attr_t attr = named("");
            ffrt_task_attr_set_qos(&attr, of_task);
            ffrt_qos_t seen = INT_MIN;
            wait_and_destroy(ffrt_queue_submit_h_f(queue, note_class, &seen, &attr));
            bool inherits = of_task == ffrt_qos_inherit || of_task == ffrt_qos_default;
            assert_int_equal(seen, inherits ? inherited : of_task);
        }
        ffrt_queue_destroy(queue);
    }
}

static void expect_first_destroyed(void *unused)
{
    (void)unused;
    assert_calls(&a, 1, 1);
}

static void destroy_runs_before_the_next_task_and_before_waiters_wake(void)
{
    ffrt_queue_t queue = serial_queue();
    a.on_destroy = b.on_destroy = dawdle;
    b.on_exec = expect_first_destroyed;
    ffrt_queue_submit(queue, function_for(&a), NULL);
    ffrt_task_handle_t handle = ffrt_queue_submit_h(queue, function_for(&b), NULL);
    ffrt_queue_wait(handle);
    assert_calls(&b, 1, 1);
    ffrt_task_handle_destroy(handle);
    ffrt_queue_destroy(queue);
}

static void check_storage(void *header)
{
    const unsigned char *bytes = header;
    for (size_t i = 2 * sizeof(ffrt_function_t); i < ffrt_auto_managed_function_storage_size; i++)
        assert_int_equal(bytes[i], 0xa5);
    gate_open(&hold.started);
}

static void m15_storage_of_either_kind_is_aligned_and_needs_only_an_exec(void)
{
    ffrt_queue_t queue = serial_queue();
    for (int i = 0; i < 100; i++) {
        ffrt_function_header_t *header = ffrt_alloc_auto_managed_function_storage_base(
            i % 2 ? ffrt_function_kind_general : ffrt_function_kind_queue);
        assert_int_equal((uintptr_t)header % 16, 0);
        memset(header, 0xa5, ffrt_auto_managed_function_storage_size);
        header->exec = check_storage;
        header->destroy = NULL;
        ffrt_queue_submit(queue, header, NULL);
    }
    finish(queue);
    assert_int_equal(gate_count(&hold.started), 100);
}

static void a_serial_queue_goes_by_due_time_and_copies_each_attribute(void)
{
    static struct probe tasks[] = {{.letter = 'c'}, {.letter = 'a'}, {.letter = 'b'}};
    static struct hold first;
    ffrt_queue_t queue = serial_queue();
    occupy(queue, &first);
    ffrt_task_attr_t attr = delayed(300 * MS_US);
    uint64_t start = now_ns();
    ffrt_task_handle_t last = ffrt_queue_submit_h(queue, function_for(&tasks[0]), &attr);
    ffrt_task_attr_set_delay(&attr, 1);
    ffrt_queue_submit(queue, function_for(&tasks[1]), &attr);
    ffrt_task_attr_destroy(&attr);
    sleep_ms(1);
    ffrt_queue_submit(queue, function_for(&tasks[2]), NULL);
    bool all_due_before_the_first = now_ns() - start < 300 * MS_NS;
    gate_open(&first.release);
    wait_and_destroy(last);
    finish(queue);
    assert_true(strchr(trace(), 'a') < strchr(trace(), 'b'));
    if (all_due_before_the_first)
        assert_string_equal(trace(), "abc");
}

enum {
    PRODUCERS = 4,
    TASKS_EACH = 25000,
};
static char tickets[PRODUCERS * TASKS_EACH];
static size_t served[PRODUCERS];
static ffrt_queue_t shared_queue;

static void serve(void *ticket)
{
    size_t number = (size_t)((char *)ticket - tickets);
    assert_int_equal(number % TASKS_EACH, served[number / TASKS_EACH]++);
}

static void produce(void *first_ticket)
{
    for (int i = 0; i < TASKS_EACH; i++)
        ffrt_queue_submit_f(shared_queue, serve, (char *)first_ticket + i, NULL);
}

static void a_serial_queue_keeps_each_producers_order(void)
{
    shared_queue = serial_queue();
    for (size_t i = 0; i < PRODUCERS; i++)
        ffrt_submit_f(produce, &tickets[i * TASKS_EACH], NULL, NULL, NULL);
    ffrt_wait();
    finish(shared_queue);
    for (size_t i = 0; i < PRODUCERS; i++)
        assert_int_equal(served[i], TASKS_EACH);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        isolated_test(only_serial_and_concurrent_queues_can_be_made),
        isolated_test(a_queue_takes_any_name_and_any_concurrency),
        isolated_test(there_is_no_main_or_current_queue),
        isolated_test(a_serial_queue_ignores_priority_class_and_max_concurrency),
        isolated_test(a_concurrent_queue_starts_tasks_by_priority_then_arrival),
        isolated_test(a_concurrent_queue_runs_as_many_tasks_as_it_has_slots),
        isolated_test(a_task_takes_a_free_slot_at_once_whatever_its_priority),
        isolated_test(a_delayed_task_is_never_early_and_holds_nothing_up),
        isolated_test(the_latest_task_at_the_head_runs_first),
        isolated_test(m7_the_head_of_a_concurrent_queue_is_within_a_priority),
        isolated_test(m7_a_task_at_the_head_keeps_its_delay_and_can_be_cancelled),
        isolated_test(a_task_runs_in_its_own_class_unless_that_is_inherit_or_default),
        isolated_test(destroy_runs_before_the_next_task_and_before_waiters_wake),
        isolated_test(m15_storage_of_either_kind_is_aligned_and_needs_only_an_exec),
        isolated_test(a_serial_queue_goes_by_due_time_and_copies_each_attribute),
        isolated_test(a_serial_queue_keeps_each_producers_order),
    };
    return RUN_TESTS(tests);
}
