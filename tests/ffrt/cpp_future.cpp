/* cpp_future.cpp - threads, futures, promises, packaged tasks and async. */
#include <cpp/future.h>
#include <cpp/sleep.h>
#include <cpp/thread.h>

#include <cstdlib>
#include <sys/wait.h>
#include <unistd.h>

#include "support/support.h"

using namespace std::chrono_literals;

template <class T>
constexpr bool is_move_only =
    std::is_nothrow_move_constructible_v<T> &&std::is_move_assignable_v<T> &&
    !std::is_copy_constructible_v<T>;
static_assert(is_move_only<ffrt::thread> && is_move_only<ffrt::future<int>>);
static_assert(is_move_only<ffrt::promise<int>> && is_move_only<ffrt::promise<void>>);
static_assert(std::is_copy_constructible_v<ffrt::packaged_task<void()>>);

static void a_thread_is_a_task_with_copies_of_its_arguments()
{
    std::string text = "copied", seen;
    hold held{};
    ffrt::thread idle, worker(
                           [&](std::string copy, std::unique_ptr<char> mark, std::string &out) {
                               hold_blocked(&held);
                               assert_true(ffrt::this_task::get_id() > 0);
                               out = std::move(copy) + *mark;
                           },
                           text, std::make_unique<char>('!'), std::ref(seen));
    text = "changed";
    assert_true(worker.joinable() && !idle.joinable());
    idle.join();
    idle = std::move(worker);
    gate_open(&held.release);
    idle.join();
    assert_false(idle.joinable());
    assert_string_equal(seen.c_str(), "copied!");
}

struct witness {
    ffrt::qos seen = -2;
    void look() { seen = ffrt_this_task_get_qos(); }
};

static void a_thread_takes_a_class_and_a_name_and_can_be_detached()
{
    witness first, second;
    ffrt::thread(ffrt::qos_user_initiated, &witness::look, &first).join();
    ffrt::thread("named", ffrt::qos_deadline_request, &witness::look, &second).join();
    assert_true(first.seen == ffrt::qos_user_initiated &&
                second.seen == ffrt::qos_deadline_request);

    static hold held;
    ffrt::thread loose(hold_blocked, &held);
    loose.detach();
    assert_false(loose.joinable());
    gate_wait(&held.started);
    gate_open(&held.release);
    ffrt::wait();
}

static void destroying_a_joinable_thread_terminates()
{
    int status = 0, pid = fork();
    if (pid == 0) {
        std::set_terminate([] { _exit(42); });
        (void)ffrt::thread([] {});
        _exit(0);
    }
    assert_int_equal(waitpid(pid, &status, 0), pid);
    assert_true(WIFEXITED(status) && WEXITSTATUS(status) == 42);
}

static void a_future_times_out_until_its_value_comes_and_gives_it_once()
{
    ffrt::promise<std::unique_ptr<int>> promise;
    ffrt::future<std::unique_ptr<int>> future, made = promise.get_future();
    assert_false(future.valid());
    future.swap(made);
    assert_true(future.wait_for(-1s) == ffrt::future_status::timeout);
    assert_true(future.wait_until(std::chrono::system_clock::now() + 1ms) ==
                ffrt::future_status::timeout);
    ffrt::submit(
        [kept = std::move(promise)]() mutable { kept.set_value(std::make_unique<int>(7)); },
        ffrt::task_attr().delay(5000));
    assert_true(future.wait_for(std::chrono::hours::max()) == ffrt::future_status::ready);
    future.wait();
    assert_int_equal(*future.get(), 7);
    assert_false(future.valid());
    ffrt::wait();
}

static void a_second_value_overwrites_and_a_dropped_promise_gives_none()
{
    ffrt::promise<int> promise, other;
    ffrt::future<int> future = other.get_future();
    promise.swap(other);
    const int first = 1;
    promise.set_value(first);
    promise.set_value(2);
    assert_int_equal(future.get(), 2);

    ffrt::future<void> never = ffrt::promise<void>().get_future();
    assert_true(never.wait_for(1ms) == ffrt::future_status::timeout);
    ffrt::promise<void> signal;
    signal.set_value();
    assert_true(signal.get_future().wait_for(0s) == ffrt::future_status::ready);
}

static void copies_of_a_packaged_task_share_its_result()
{
    ffrt::packaged_task<int(int, int &)> none,
        task([base = std::make_unique<int>(40)](int a, int &b) { return *base + a + b++; });
    assert_true(task.valid() && !none.valid());
    ffrt::future<int> future = task.get_future();
    ffrt::packaged_task<int(int, int &)> copy(task);
    none.swap(copy);
    int b = 1;
    ffrt::thread(std::move(none), 1, std::ref(b)).join();
    assert_true(future.get() == 42 && b == 2);

    ffrt::packaged_task<void()> nothing([] {});
    nothing();
    assert_true(nothing.get_future().wait_for(0s) == ffrt::future_status::ready);
} /* NOLINT(clang-analyzer-cplusplus.NewDeleteLeaks): it loses track of moved captures */

static int fibonacci(int n)
{
    if (n < 2)
        return n;
    ffrt::future<int> first = ffrt::async(fibonacci, n - 1);
    return fibonacci(n - 2) + first.get();
}

static void async_starts_at_once_and_its_future_does_not_wait()
{
    static hold held;
    ffrt::async(hold_blocked, &held);
    gate_wait(&held.started);
    gate_open(&held.release);
    assert_int_equal(fibonacci(12), 144);
    int target = 0;
    assert_ptr_equal(&ffrt::async([&target]() -> int & { return target; }).get(), &target);
    ffrt::async([](std::unique_ptr<int> gone) { gone.reset(); }, std::make_unique<int>()).get();
    ffrt::wait();
}

static void a_task_that_is_refused_throws()
{
    setenv("RINGQ_BACKEND", "nonsense", 1);
    bool threw = false;
    capture_begin();
    try {
        ffrt::async([] {});
    } catch (const std::system_error &) {
        threw = true;
    }
    assert_contains(capture_end(), "RINGQ_BACKEND");
    assert_true(threw);
}

int main()
{
    const struct CMUnitTest tests[] = {
        isolated_test(a_thread_is_a_task_with_copies_of_its_arguments),
        isolated_test(a_thread_takes_a_class_and_a_name_and_can_be_detached),
        isolated_test(destroying_a_joinable_thread_terminates),
        isolated_test(a_future_times_out_until_its_value_comes_and_gives_it_once),
        isolated_test(a_second_value_overwrites_and_a_dropped_promise_gives_none),
        isolated_test(copies_of_a_packaged_task_share_its_result),
        isolated_test(async_starts_at_once_and_its_future_does_not_wait),
        isolated_test(a_task_that_is_refused_throws),
    };
    return RUN_TESTS(tests);
}
