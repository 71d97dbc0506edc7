/* cpp_queue.cpp - the C++ queue, its attributes, handles and closures. */
#include <ffrt/cpp/queue.h>
#include <ffrt/cpp/sleep.h>
#include <ffrt/queue_ext.h>

#include <array>
#include <atomic>
#include <cstdlib>
#include <stdexcept>

#include "support/support.h"

/* As FFRT's programs do; a bare `queue` must still resolve. */
using namespace std;
using namespace ffrt;

static_assert(sizeof(task_attr) == 128 && sizeof(queue_attr) == 128, "they add no fields");
static_assert(!is_copy_constructible<task_attr>::value, "not copyable");
static_assert(!is_copy_constructible<queue_attr>::value, "not copyable");
static_assert(!is_move_constructible<queue>::value, "not movable");
static_assert(qos_inherit == -1 && qos_default == 2 && qos_max == 5 && queue_concurrent == 1, "");

static constexpr uint64_t hour_us = 3600000000;

static void wait_for_all(queue &serial)
{
    serial.wait(serial.submit_h([] {}));
}

static void attributes_chain_and_read_back()
{
    task_attr task;
    assert_string_equal(task.name(), "attributes_chain_and_read_back");
    assert_int_equal(task.stack_size(), 1 << 20);
    assert_null(task.timeout_callback());
    task.name("n").qos(qos_utility).delay(5).priority(ffrt_queue_priority_high).stack_size(9);
    task.timeout(200000).timeout_callback([] {});
    assert_string_equal(task.name(), "n");
    assert_true(task.qos() == qos_utility && task.delay() == 5 && task.stack_size() == 9);
    assert_true(task.priority() == ffrt_queue_priority_high && task.timeout() == 200000);
    assert_non_null(task.timeout_callback());

    queue_attr attr;
    attr.qos(qos_background).timeout(2000).max_concurrency(3).thread_mode(true).callback([] {});
    assert_true(attr.qos() == qos_background && attr.timeout() == 2000);
    assert_true(attr.max_concurrency() == 3 && attr.thread_mode() && attr.callback());
    assert_null(queue::get_main_queue());
}

static string order;

static void note_plainly()
{
    order += 'p';
}

struct convertible {
    operator std::function<void()>() const
    {
        return [] { order += 'c'; };
    }
};

struct alignas(8) small_and_mutable {
    char letter;
    int operator()() { return static_cast<int>((order += ++letter).size()); }
};

static void every_form_of_callable_runs_in_order()
{
    queue serial("forms");
    std::function<void()> held = [] { order += 'h'; };
    const std::function<void()> &constant = held;
    array<char, 500> large{{'L'}};
    serial.submit([] { order += 'e'; });
    serial.submit(note_plainly);
    serial.submit(&note_plainly, {});
    serial.submit(held);
    serial.submit(constant, task_attr().name("named"));
    serial.submit(std::move(held), "named");
    serial.submit({[] { order += 'b'; }});
    serial.submit(convertible());
    serial.submit(small_and_mutable{'l'});
    serial.submit([large] { order += large[0]; });
    serial.submit([only = make_unique<char>('u')] { order += *only; });
    serial.submit(std::bind([](char letter) { order += letter; }, 'B')); /* NOLINT */
    wait_for_all(serial);
    assert_string_equal(order.c_str(), "epphhhbcmLuB");
}

static atomic<int> allocations;

__attribute__((noinline)) void *operator new(size_t size)
{
    allocations++;
    return malloc(size);
}

__attribute__((noinline)) void operator delete(void *block) noexcept
{
    free(block);
}

__attribute__((noinline)) void operator delete(void *block, size_t) noexcept
{
    free(block);
}

static void a_closure_of_64_bytes_is_not_put_on_the_heap()
{
    queue serial("lean");
    array<char, 64> bytes{{'x'}};
    int before = allocations;
    serial.submit([bytes] { assert_int_equal(bytes[0], 'x'); });
    wait_for_all(serial);
    assert_int_equal(allocations, before);
}

static void a_closure_of_three_words_runs_or_is_cancelled()
{
    queue serial("three");
    long sum = 0;
    for (long a = 1, b = 10; a <= 3; a++, b *= 10)
        serial.submit([a, b, &sum] { sum += a * b; });
    long last = 7;
    auto spoil = [last, &sum] { sum = last; };
    assert_int_equal(serial.cancel(serial.submit_h(spoil, task_attr().delay(hour_us))), 0);
    serial.submit(spoil, task_attr().delay(hour_us)); /* goes with the queue */
    serial.wait(serial.submit_h([last, &sum] { sum += last; }));
    assert_int_equal(sum, 3217);

    ffrt_task_handle_t handle = &sum;
    assert_int_equal(ffrt_ringq_queue_submit_closure(nullptr, nullptr, nullptr, nullptr, &handle),
                     ffrt_error_inval);
    assert_null(handle);
}

static void captures_are_destroyed_whether_the_task_runs_or_not()
{
    auto token = make_shared<int>();
    array<char, 500> large{};
    {
        queue serial("captures", queue_attr().timeout(hour_us).callback([token] {}));
        serial.wait(serial.submit_h([token] {}));
        assert_int_equal(token.use_count(), 2);
        task_handle late =
            serial.submit_h([token, large] { (void)large; }, task_attr().delay(hour_us));
        assert_int_equal(serial.get_task_cnt(), 1);
        assert_int_equal(serial.cancel(late), 0);
        assert_int_equal(serial.cancel(late), 1);
        assert_int_equal(token.use_count(), 2);
        serial.submit([token] {}, task_attr().delay(hour_us));
    }
    assert_int_equal(token.use_count(), 1);
}

struct uncopyable_after_all {
    uncopyable_after_all() = default;
    uncopyable_after_all(const uncopyable_after_all &) { throw runtime_error("no"); }
    void operator()() const { order += '!'; }
};

static void a_copy_that_throws_submits_nothing()
{
    queue serial("throws");
    uncopyable_after_all task;
    try {
        serial.submit(task);
    } catch (const runtime_error &) {
        order += "caught";
    }
    wait_for_all(serial);
    assert_string_equal(order.c_str(), "caught");
}

static void a_wrapper_and_an_attribute_feed_the_c_calls()
{
    ffrt_queue_t plain = ffrt_queue_create(ffrt_queue_serial, "c", nullptr);
    std::function<void()> task = [] { order += 'w'; };
    task_attr attr;
    ffrt_queue_submit(plain, create_function_wrapper(task), &attr.delay(hour_us));
    assert_true(ffrt_queue_has_task(plain, __func__));
    task_handle last = ffrt_queue_submit_h(
        plain, create_function_wrapper(std::move(task), ffrt_function_kind_queue), nullptr);
    ffrt_queue_wait(last);
    ffrt_queue_destroy(plain);
    assert_string_equal(order.c_str(), "w");
}

static uint32_t references(const task_handle &handle)
{
    ffrt_task_handle_inc_ref(handle);
    return ffrt_task_handle_dec_ref(handle) - 1;
}

static void handles_count_their_copies()
{
    queue serial("handles");
    uint64_t id = 0;
    task_handle first = serial.submit_h([&id] { id = this_task::get_id(); }), empty;
    serial.wait(first);
    assert_true(first.get_id() == id && !empty && empty.get_id() == 0);
    task_handle second = first;
    assert_int_equal(references(first), 2);
    empty = std::move(second);
    assert_true(!second); /* NOLINT(bugprone-use-after-move, clang-analyzer-cplusplus.Move) */
    assert_int_equal(references(first), 2);
    empty = task_handle();
    assert_int_equal(references(first), 1);
    assert_int_equal(serial.cancel(empty), -1);
}

static void m7_head_tasks_go_first_and_can_be_cancelled()
{
    hold blocker = {};
    queue serial("head");
    serial.submit([&blocker] { hold_blocked(&blocker); });
    gate_wait(&blocker.started);
    serial.submit([] { order += 't'; });
    serial.submit_head([] { order += 'h'; });
    assert_int_equal(serial.cancel(serial.submit_head_h([] { order += '!'; })), 0);
    gate_open(&blocker.release);
    wait_for_all(serial);
    assert_string_equal(order.c_str(), "ht");
}

static void m16_apply_makes_every_call_however_many()
{
    queue wide(queue_concurrent, "wide", queue_attr().max_concurrency(3)), serial("serial");
    for (uint32_t count : {0U, 1U, 2U, 49U, 70001U}) {
        atomic<uint32_t> calls{0};
        wide.submit_apply(count, [&calls] { calls++; });
        serial.submit_apply(
            count, [&calls] { calls++; }, task_attr().name("apply"));
        assert_int_equal(calls, 2 * count);
    }
}

static void apply_uses_every_slot_and_waits_for_the_queues_other_tasks()
{
    queue wide(queue_concurrent, "wide", queue_attr().max_concurrency(4));
    gate inside = {}, other = {};
    wide.submit([&other] { gate_open(&other); }, task_attr().delay(20000));
    wide.submit_apply(4, [&inside] {
        gate_open(&inside);
        gate_wait_count(&inside, 4);
    });
    assert_true(gate_is_open(&other));
}

static void m2_applies_nest_on_the_same_queue_and_on_others()
{
    queue wide(queue_concurrent, "wide", queue_attr().max_concurrency(2)), serial("serial");
    atomic<int> calls{0};
    wide.submit_apply(5, [&] {
        wide.submit_apply(
            4, [&] { serial.submit_apply(3, [&] { serial.submit_apply(2, [&] { calls++; }); }); });
    });
    assert_int_equal(calls, 5 * 4 * 3 * 2);
}

static void a_task_that_waits_in_a_catch_block_keeps_its_exception()
{
    atomic<int> kept{0};
    {
        queue wide(queue_concurrent, "catch", queue_attr().max_concurrency(8));
        for (int i = 0; i < 8; i++)
            wide.submit([i, &kept] {
                try {
                    try {
                        throw runtime_error(to_string(i));
                    } catch (...) {
                        this_task::sleep_for(chrono::milliseconds(1 + i % 3));
                        throw;
                    }
                } catch (const runtime_error &error) {
                    kept += error.what() == to_string(i);
                }
            });
    }
    assert_int_equal(kept, 8);
}

int main()
{
    const struct CMUnitTest tests[] = {
        isolated_test(attributes_chain_and_read_back),
        isolated_test(every_form_of_callable_runs_in_order),
        isolated_test(a_closure_of_64_bytes_is_not_put_on_the_heap),
        isolated_test(a_closure_of_three_words_runs_or_is_cancelled),
        isolated_test(captures_are_destroyed_whether_the_task_runs_or_not),
        isolated_test(a_copy_that_throws_submits_nothing),
        isolated_test(a_wrapper_and_an_attribute_feed_the_c_calls),
        isolated_test(handles_count_their_copies),
        isolated_test(m7_head_tasks_go_first_and_can_be_cancelled),
        isolated_test(m16_apply_makes_every_call_however_many),
        isolated_test(apply_uses_every_slot_and_waits_for_the_queues_other_tasks),
        isolated_test(m2_applies_nest_on_the_same_queue_and_on_others),
        isolated_test(a_task_that_waits_in_a_catch_block_keeps_its_exception),
    };
    return RUN_TESTS(tests);
}
