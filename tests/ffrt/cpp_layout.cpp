/* cpp_layout.cpp - each C++ class has FFRT's members, as code built with FFRT's headers reads them.
 */
namespace ffrt
{
class queue;
class mutex;
class task_handle;
struct dependence;
template <class>
struct promise;
template <class>
struct packaged_task;
} // namespace ffrt

#include <cpp/fast_mutex.h>
#include <cpp/qos_convert.h>
#include <ffrt_inner.h>

#include <atomic>
#include <cstring>
#include <thread>

#include "support/support.h"

using closure = std::function<void()>;

template <class T, size_t Size, size_t Alignment>
constexpr bool laid_out = sizeof(T) == Size && alignof(T) == Alignment &&
                          !std::is_polymorphic_v<T> && !std::is_trivially_copyable_v<T>;

static_assert(laid_out<ffrt::task_attr, 128, 4> && laid_out<ffrt::queue_attr, 128, 4>);
static_assert(laid_out<ffrt::mutex, 64, 4> && laid_out<ffrt::shared_mutex, 64, 4>);
static_assert(laid_out<ffrt::condition_variable, 64, 4> && laid_out<ffrt::recursive_mutex, 72, 8>);
static_assert(laid_out<ffrt::task_handle, 8, 8> && laid_out<ffrt::dependence, 16, 8>);
static_assert(laid_out<ffrt::queue, 16, 8> && laid_out<ffrt::function<closure>, 64, 8>);
static_assert(laid_out<ffrt::thread, 8, 8> && laid_out<ffrt::fast_mutex, 4, 4>);
static_assert(laid_out<ffrt::future<int>, 16, 8> && laid_out<ffrt::promise<void>, 16, 8>);
static_assert(laid_out<ffrt::packaged_task<int(int)>, 48, 8>);
static_assert(laid_out<ffrt::detail::shared_state<int>, 136, 4>);
static_assert(laid_out<ffrt::detail::shared_state<void>, 132, 4>);
static_assert(std::is_base_of_v<ffrt::non_copyable, ffrt::future<int>>);

template <class Member>
static Member &at(void *object, size_t offset)
{
    __asm__ __volatile__("" : "+r"(object) : : "memory"); /* as if from another object file */
    return *static_cast<Member *>(static_cast<void *>(static_cast<char *>(object) + offset));
}

static void a_recursive_mutex_keeps_its_attribute()
{
    ffrt::recursive_mutex mutex;
    int type = -1;
    ffrt_mutexattr_gettype(&at<ffrt_mutexattr_t>(&mutex, 64), &type);
    assert_int_equal(type, ffrt_mutex_recursive);
}

static void a_handle_and_a_dependence_each_own_a_reference()
{
    hold held{};
    ffrt::task_handle task = ffrt::submit_h([&held] { hold_blocked(&held); });
    ffrt::dependence on(task);
    assert_ptr_equal(at<void *>(&task, 0), at<void *>(&on, 8));
    assert_int_equal(ffrt_task_handle_inc_ref(task), 3);
    ffrt_task_handle_dec_ref(task);
    gate_open(&held.release);
    ffrt::wait({static_cast<ffrt_task_handle_t>(task)});
}

static void a_queue_is_destroyed_by_its_second_word_unless_that_is_null()
{
    ffrt_queue_t inner;
    {
        ffrt::queue queue("borrowed");
        inner = at<ffrt_queue_t>(&queue, 0);
        auto &destroy = at<void (*)(ffrt_queue_t)>(&queue, 8);
        assert_true(destroy == ffrt_queue_destroy);
        destroy = nullptr;
    }
    gate ran{};
    ffrt_queue_submit_f(inner, open_gate, &ran, nullptr);
    gate_wait(&ran);
    ffrt_queue_destroy(inner);
}

static void the_wrappers_take_a_reference_type_and_find_the_closure_at_32()
{
    int calls = 0;
    const closure count = [&calls] { calls++; };
    ffrt_function_header_t *stored = ffrt::create_function_wrapper(count);
    at<closure>(stored, 32)();
    ffrt::exec_function_wrapper<const closure &>(stored);
    stored->destroy = ffrt::destroy_function_wrapper<const closure &>;
    ffrt_submit_base(stored, nullptr, nullptr, nullptr);
    ffrt::wait();
    assert_int_equal(calls, 3);
}

static void a_thread_points_to_its_handle()
{
    uint64_t id = 0;
    ffrt::thread thread([&id] { id = ffrt::this_task::get_id(); });
    ffrt::task_handle task = std::move(*at<std::unique_ptr<ffrt::task_handle>>(&thread, 0));
    assert_false(thread.joinable());
    ffrt::wait({task});
    assert_int_equal(task.get_id(), id);
}

static void futures_share_a_state_with_the_value_at_128()
{
    ffrt::packaged_task<int(int)> task([](int value) { return value + 1; });
    assert_int_equal(at<std::function<int(int)>>(&task, 0)(1), 2);
    ffrt::future<int> future = task.get_future();
    void *state = at<void *>(&task, 32);
    assert_ptr_equal(at<void *>(&future, 0), state);
    ffrt::submit([state] {
        std::lock_guard<ffrt::mutex> held(at<ffrt::mutex>(state, 0));
        at<std::optional<int>>(state, 128) = 7;
        at<ffrt::condition_variable>(state, 64).notify_all();
    });
    assert_int_equal(future.get(), 7);
    ffrt::wait();

    ffrt::promise<void> promise;
    assert_false(at<bool>(at<void *>(&promise, 0), 128));
    promise.set_value();
    assert_true(at<bool>(at<void *>(&promise, 0), 128));
}

static void a_fast_mutex_is_a_futex_word()
{
    ffrt::fast_mutex mutex;
    auto word = [&mutex] { return __atomic_load_n(&at<int>(&mutex, 0), __ATOMIC_RELAXED); };
    mutex.lock();
    assert_true(word() == 1 && !mutex.try_lock());
    std::thread waiter([&mutex] { std::lock_guard<ffrt::fast_mutex> held(mutex); });
    WAIT_UNTIL(word() == 2);
    mutex.unlock();
    waiter.join();
    assert_int_equal(word(), 0);
}

/* This program has no inline copy of it, so the call goes to the library. */
void exported_apply(ffrt::queue *, uint32_t, const closure &, const ffrt::task_attr &) __asm__(
    "_ZN4ffrt5queue12submit_applyEjRKSt8functionIFvvEERKNS_9task_attrE");

static void the_library_has_ffrts_cpp_functions()
{
    std::atomic<int> calls{0};
    ffrt::queue queue(ffrt::queue_concurrent, "apply", ffrt::queue_attr().max_concurrency(2));
    exported_apply(&queue, 100, [&calls] { calls++; }, {});
    assert_int_equal(calls, 100);

    int ends[2];
    assert_int_equal(pipe(ends), 0);
    ffrt::submit([&] { calls = 0, (void)!write(ends[1], "x", 1); }, ffrt::task_attr().delay(10000));
    ffrt::sync_io(ends[0]);
    assert_int_equal(calls, 0);
    ffrt::sync_io(-1);
    ffrt::wait();

    ffrt::qos level = 42;
    ffrt::set_trace_tag("tag");
    ffrt::clear_trace_tag();
    assert_true(ffrt::GetStaticQos(level) == -1 && ffrt::GetDynamicQos(level) == -1 && level == 42);
}

int main()
{
    const struct CMUnitTest tests[] = {
        isolated_test(a_recursive_mutex_keeps_its_attribute),
        isolated_test(a_handle_and_a_dependence_each_own_a_reference),
        isolated_test(a_queue_is_destroyed_by_its_second_word_unless_that_is_null),
        isolated_test(the_wrappers_take_a_reference_type_and_find_the_closure_at_32),
        isolated_test(a_thread_points_to_its_handle),
        isolated_test(futures_share_a_state_with_the_value_at_128),
        isolated_test(a_fast_mutex_is_a_futex_word),
        isolated_test(the_library_has_ffrts_cpp_functions),
    };
    return RUN_TESTS(tests);
}
