/* cpp_tasks.cpp - general tasks and their extensions, in C++. */
#include <ffrt_inner.h>

#include <array>
#include <atomic>
#include <stdexcept>
#include <sys/wait.h>
#include <unistd.h>

#include "support/support.h"

using namespace std;
using namespace ffrt;

static_assert(sizeof(dependence) == sizeof(ffrt_dependence_t), "it adds no fields");
static_assert(is_convertible<const void *, dependence>::value, "implicit");
static_assert(is_convertible<task_handle, dependence>::value, "implicit");
static_assert(is_convertible<const char *, const task_attr &>::value, "implicit");

static void every_form_of_submit_resolves_and_runs()
{
    atomic<int> runs{0};
    int x = 0;
    auto count = [&runs] { runs++; };
    const std::function<void()> kept = count;
    const vector<dependence> keys = {&x}, none;
    submit(count);
    submit(kept, task_attr().qos(qos_user_initiated));
    submit(std::function<void()>(count), {});
    submit(count, {}, {});
    submit(count, {&x}, task_attr());
    submit(count, {&x}, {}, task_attr().name("n"));
    submit(count, {}, {&x}, {});
    submit(count, keys);
    submit(count, keys, task_attr());
    submit(count, keys, none);
    submit(count, none, keys, task_attr());
    submit({count});
    vector<dependence> handles = {
        submit_h(count),
        submit_h(kept, task_attr()),
        submit_h(count, {}, {}),
        submit_h(count, {&x}, task_attr()),
        submit_h(count, {&x}, {&x}, task_attr()),
        submit_h(count, keys, keys),
        submit_h(count, keys, task_attr()),
        submit_h(count, keys, keys, task_attr()),
    };
    ffrt::wait(handles);
    assert_true(runs >= 8);
    ffrt::wait();
    assert_int_equal(runs, 20);
}

static void lists_of_either_form_order_tasks()
{
    string text;
    const vector<dependence> keys = {&text}, none;
    auto add = [&text](char letter) {
        return [&text, letter] {
            this_task::sleep_for(chrono::milliseconds('h' - letter));
            text += letter;
        };
    };
    submit(add('a'), {}, {&text});
    submit(add('b'), none, keys);
    submit(add('c'), {}, {&text}, task_attr());
    submit(add('d'), none, keys, task_attr());
    task_handle last = submit_h(add('e'), {&text}, task_attr());
    last = submit_h(add('f'), vector<dependence>{last}, task_attr());
    last = submit_h(add('g'), {last});
    ffrt::wait({last});
    assert_string_equal(text.c_str(), "abcdefg");
    submit(add('h'), {}, {&text});
    ffrt::wait({&text});
    assert_int_equal(text.size(), 8);
}

static void a_write_through_a_closure_of_one_word_is_seen()
{
    uint64_t id = 0;
    task_handle task = submit_h([&id] { id = this_task::get_id(); });
    ffrt::wait();
    assert_true(id > 0);
}

static unsigned references(void *handle)
{
    unsigned count = ffrt_task_handle_inc_ref(handle);
    ffrt_task_handle_dec_ref(handle);
    return count;
}

static void a_dependence_holds_a_reference_to_its_task()
{
    task_handle task = submit_h([] {});
    ffrt::wait();
    {
        dependence first(task), second(first), key(&task);
        assert_true(first.type == ffrt_dependence_task && key.type == ffrt_dependence_data);
        assert_int_equal(references(task), 3);
        dependence moved(std::move(first));
        assert_int_equal(references(task), 3);
        key = second;
        assert_int_equal(references(task), 4);
        second = dependence(&task);
        assert_int_equal(references(task), 3);
    }
    assert_int_equal(references(task), 1);
}

static void large_and_move_only_closures_are_destroyed_whether_run_or_skipped()
{
    auto sum = make_shared<int>(0);
    array<int, 100> large{};
    large[99] = 5;
    hold held{};
    submit([&held] { hold_blocked(&held); }, {}, {&sum});
    submit([sum, large] { *sum += large[99]; }, {}, {&sum});
    submit([sum, one = make_unique<int>(1)] { *sum += *one; }, {}, {&sum});
    task_handle unwanted = submit_h([sum, large] { *sum -= large[99]; }, {}, {&sum});
    assert_int_equal((ffrt::skip)(unwanted), 0); /* cmocka has a macro of this name */
    gate_open(&held.release);
    ffrt::wait();
    assert_int_equal(*sum, 6);
    assert_int_equal(sum.use_count(), 1);
}

static void the_settings_and_ids_have_cpp_names()
{
    assert_int_equal(set_worker_stack_size(qos_utility, 1 << 20), ffrt_success);
    assert_int_equal(set_cpu_worker_max_num(qos_utility, 2), 0);
    assert_int_equal(set_cgroup_attr(qos_user_interactive, nullptr), -1);
    uint64_t id = 0;
    task_handle task = submit_h([&id] {
        assert_int_equal(this_task::update_qos(qos_user_initiated), 0);
        assert_int_equal(get_queue_id(), -1);
        id = this_task::get_id();
    });
    ffrt::wait();
    assert_int_equal(id, task.get_id());
    queue("first").submit([] { assert_int_equal(get_queue_id(), 1); });
}

static void an_exception_that_leaves_a_task_ends_the_process()
{
    int status = 0, pid = fork();
    if (pid == 0) {
        set_terminate([] { _exit(42); });
        submit([] { throw runtime_error("uncaught"); });
        ffrt::wait();
        _exit(0);
    }
    assert_int_equal(waitpid(pid, &status, 0), pid);
    assert_true(WIFEXITED(status) && WEXITSTATUS(status) == 42);
}

int main()
{
    const struct CMUnitTest tests[] = {
        isolated_test(every_form_of_submit_resolves_and_runs),
        isolated_test(lists_of_either_form_order_tasks),
        isolated_test(a_write_through_a_closure_of_one_word_is_seen),
        isolated_test(a_dependence_holds_a_reference_to_its_task),
        isolated_test(large_and_move_only_closures_are_destroyed_whether_run_or_skipped),
        isolated_test(the_settings_and_ids_have_cpp_names),
        isolated_test(an_exception_that_leaves_a_task_ends_the_process),
    };
    return RUN_TESTS(tests);
}
