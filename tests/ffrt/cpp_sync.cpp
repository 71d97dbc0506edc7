/* cpp_sync.cpp - the C++ mutexes, condition variable and sleeps. */
#include <ffrt/ffrt.h>

#include <shared_mutex>

#include "support/support.h"

using namespace std::chrono;
using lock_type = std::unique_lock<ffrt::mutex>;

static_assert(!std::is_copy_constructible<ffrt::mutex>::value, "not copyable");

template <class F>
static void run_task(F task)
{
    ffrt::queue queue("task");
    queue.wait(queue.submit_h(task));
}

static void the_mutexes_work_with_the_standard_guards()
{
    ffrt::mutex plain;
    ffrt::recursive_mutex recursive;
    ffrt::shared_mutex shared;
    {
        std::lock_guard<ffrt::mutex> first(plain);
        std::lock_guard<ffrt::recursive_mutex> second(recursive), third(recursive);
        std::shared_lock<ffrt::shared_mutex> reader(shared);
        run_task([&] {
            assert_false(plain.try_lock() || recursive.try_lock() || shared.try_lock());
            assert_true(shared.try_lock_shared());
            shared.unlock_shared();
        });
    }
    run_task([&] {
        assert_true(plain.try_lock() && recursive.try_lock());
        std::lock_guard<ffrt::shared_mutex> writer(shared);
        assert_false(shared.try_lock_shared());
    });
}

static void a_task_and_a_thread_take_turns()
{
    ffrt::mutex mutex;
    ffrt::condition_variable changed;
    int turns = 0;
    auto play = [&](int side) {
        for (int round = 0; round < 200; round++) {
            lock_type lock(mutex);
            changed.wait(lock, [&] { return turns % 2 == side; });
            turns++;
            side ? changed.notify_one() : changed.notify_all();
        }
    };
    {
        ffrt::queue queue("player");
        queue.submit([&] { play(1); });
        play(0);
    }
    assert_int_equal(turns, 400);
}

/* Runs at half speed, so one wait of the time that is left is not enough. */
struct slow_clock {
    using duration = nanoseconds;
    static time_point<slow_clock> now()
    {
        return time_point<slow_clock>(nanoseconds(now_ns() / 2));
    }
};

static void timed_waits_and_sleeps_are_never_short_on_any_clock()
{
    run_task([] {
        ffrt::mutex mutex;
        ffrt::condition_variable never;
        lock_type lock(mutex);
        auto start = steady_clock::now();
        assert_true(never.wait_for(lock, 2ms) == ffrt::cv_status::timeout);
        assert_false(never.wait_for(lock, duration<double>(0.002), [] { return false; }));
        ffrt::this_task::sleep_for(2000500ns);
        assert_true(steady_clock::now() - start >= 6000500ns);

        auto time = slow_clock::now() + 2ms;
        assert_true(never.wait_until(lock, time) == ffrt::cv_status::timeout);
        assert_true(slow_clock::now() >= time);
        ffrt::this_task::sleep_until(time += 2ms);
        assert_true(slow_clock::now() >= time);
        assert_false(never.wait_until(lock, system_clock::now() + 1ms, [] { return false; }));
        assert_false(mutex.try_lock());
    });
}

static void m6_times_in_the_past_return_at_once()
{
    gate returned = {};
    ffrt::queue queue("past");
    queue.submit([&returned] {
        ffrt::mutex mutex;
        ffrt::condition_variable never;
        lock_type lock(mutex);
        ffrt::this_task::sleep_for(-1s);
        ffrt::this_task::sleep_for(hours::min());
        ffrt::this_task::sleep_until(system_clock::now() - 1h);
        ffrt::this_task::sleep_until(steady_clock::time_point::min());
        ffrt::this_task::yield();
        assert_true(never.wait_for(lock, 0s) == ffrt::cv_status::timeout);
        assert_true(never.wait_for(lock, hours::min()) == ffrt::cv_status::timeout);
        assert_true(never.wait_for(lock, -1s, [] { return true; }));
        gate_open(&returned);
    });
    gate_wait(&returned);
}

static void huge_waits_last_until_the_signal()
{
    ffrt::mutex mutex;
    ffrt::condition_variable changed;
    ffrt::queue queue("signals");
    lock_type lock(mutex);
    auto signal_later = [&] {
        queue.submit(
            [&] {
                lock_type inner(mutex);
                changed.notify_one();
            },
            ffrt::task_attr().delay(2000));
    };
    signal_later();
    assert_true(changed.wait_for(lock, hours::max()) == ffrt::cv_status::no_timeout);
    signal_later();
    assert_true(changed.wait_for(lock, nanoseconds::max()) == ffrt::cv_status::no_timeout);
    signal_later();
    auto end_of_time = time_point<system_clock, hours>::max();
    assert_true(changed.wait_until(lock, end_of_time) == ffrt::cv_status::no_timeout);
}

int main()
{
    const struct CMUnitTest tests[] = {
        isolated_test(the_mutexes_work_with_the_standard_guards),
        isolated_test(a_task_and_a_thread_take_turns),
        isolated_test(timed_waits_and_sleeps_are_never_short_on_any_clock),
        isolated_test(m6_times_in_the_past_return_at_once),
        isolated_test(huge_waits_last_until_the_signal),
    };
    return RUN_TESTS(tests);
}
