/* cpp_jobs.cpp - job_partner and job_ring, and what programs expect of ffrt.h's names. */
#include <ffrt.h>

#include <thread>

#include "support/support.h"

using namespace ffrt;

namespace detail /* a program's own */
{
struct [[nodiscard]] verdict {
};
} // namespace detail

static ffrt::mutex never_used;

static void a_task_may_return_what_must_not_be_discarded()
{
    bool ran = false;
    submit([&ran] { return ran = true, detail::verdict{}; });
    ffrt::wait();
    assert_true(ran);
}

static void attributes_have_defaults_and_are_copied()
{
    job_partner_attr attr;
    assert_true(attr.qos() == 3 && attr.max_parallelism() == 2 && attr.ratio() == 20);
    assert_true(attr.threshold() == 0 && attr.busy() == 100);
    auto partner =
        job_partner<1>::get_partner_of_this_thread(attr.qos(2).ratio(5).max_parallelism(7));
    attr.ratio(6);
    assert_true(partner->attr().ratio() == 5 && partner->attr().max_parallelism() == 7);
    assert_true(job_ring<>::make(job_ring_attr().busy(9))->attr().busy() == 9);
    assert_null(static_cast<void *>(job_ring<>::ptr()));
}

static void each_thread_and_usage_has_its_own_partner()
{
    auto own = job_partner<>::get_partner_of_this_thread();
    assert_true(own.get() == job_partner<>::get_partner_of_this_thread().get());
    assert_true(static_cast<void *>(own) != job_partner<1>::get_partner_of_this_thread());
    std::thread([&own] {
        assert_true(own.get() != job_partner<>::get_partner_of_this_thread().get());
        assert_false(job_partner<>::get_main_partner()->this_thread_is_master());
        assert_int_not_equal(own->wait(), 0);
    }).join();
    assert_true(job_partner<>::get_main_partner()->this_thread_is_master());
}

static void workers_start_past_the_threshold_or_on_a_flush()
{
    auto partner = job_partner<>::get_partner_of_this_thread(job_partner_attr().threshold(100));
    static gate ran;
    for (int i = 0; i < 3; i++)
        partner->submit([] { gate_open(&ran); });
    ffrt::wait();
    assert_int_equal(gate_count(&ran), 0);
    assert_true(partner->try_steal_one_job());
    partner->flush();
    gate_wait_count(&ran, 3);
    ffrt::wait();
    assert_false(partner->try_steal_one_job());

    partner->reset_queue(3);
    for (int i = 0; i < 6; i++)
        partner->submit([] { gate_open(&ran); });
    assert_int_equal(gate_count(&ran), 5); /* the caller made room twice */
    assert_int_equal(partner->wait<false>(), 0);
    assert_int_equal(gate_count(&ran), 9);
}

static void the_ratio_decides_on_a_second_worker()
{
    auto partner = job_partner<>::get_partner_of_this_thread(job_partner_attr().ratio(1));
    static hold held;
    partner->submit([] { hold_blocked(&held); });
    gate_wait(&held.started);
    partner->submit([] { hold_blocked(&held); });
    partner->submit<false>([] {});
    sleep_ms(20);
    assert_int_equal(gate_count(&held.started), 1);
    partner->submit([] {});
    gate_wait_count(&held.started, 2);
    gate_open(&held.release);
    partner->wait();
}

static void a_promise_runs_its_job_once()
{
    auto partner = job_partner<>::get_partner_of_this_thread(job_partner_attr().threshold(100));
    int runs = 0;
    auto promise =
        partner->submit_p([&runs, kept = std::make_unique<int>(6)] { return *kept + ++runs; });
    assert_false(promise.is_ready());
    assert_int_equal(promise.get(), 7);
    assert_true(&promise.get() == &promise.get() && !promise.try_execute());
    auto nothing = partner->submit_p([&runs] { runs++; });
    nothing.get<false>([&] { return partner->try_steal_one_job(); });
    partner->wait();
    assert_int_equal(runs, 2);
}

static void m17_suspended_jobs_have_the_master_run_their_requests()
{
    constexpr size_t jobs = 50, size = 256 << 10;
    static std::atomic<size_t> freed;
    auto partner = job_partner<>::get_partner_of_this_thread(job_partner_attr().ratio(2));
    size_t on_master = 0;
    auto count = [&] { on_master += partner->this_thread_is_master(); };
    for (size_t i = 0; i < 2 * jobs; i++) {
        auto job = [&count] {
            job_partner<>::submit_to_master(count);
            ffrt_usleep(1);
            job_partner<>::submit_to_master<true>(count);
        };
        auto free_stack = [](void *stack) { free(stack), freed++; };
        assert_int_equal(partner->submit(job, malloc(size), size, free_stack), 0);
        if (i == jobs)
            partner->wait<false>();
    }
    partner->wait();
    assert_int_equal(on_master, 4 * jobs);
    assert_int_equal(freed, 2 * jobs);
    job_partner<>::submit_to_master(count);
    assert_int_equal(on_master, 4 * jobs + 1);
    assert_int_equal(partner->submit([] {}, &on_master, sizeof on_master), 1);
    assert_int_equal(partner->submit([] {}, nullptr, size), 1);
}

static void a_ring_keeps_each_producers_order()
{
    auto ring = job_ring<>::make({}, 8);
    int last[2] = {};
    auto produce = [&](int *own) {
        for (int i = 1; i <= 2000; i++)
            ring->submit([own, i] { assert_int_equal(std::exchange(*own, i), i - 1); });
    };
    std::thread other(produce, &last[1]);
    produce(&last[0]);
    other.join();
    ring->wait();
    assert_int_equal(last[0] + last[1], 4000);
}

static void m17_a_full_ring_starts_its_worker()
{
    auto ring = job_ring<false>::make(job_ring_attr().threshold(100), 3);
    int runs = 0, accepted = 0;
    auto fill = [&] {
        while (ring->try_submit([&runs] { runs++; }))
            accepted++;
    };
    fill();
    ring->wait();
    assert_true(runs == 3 && accepted == 3 && ring->commit_times_for_profiling() == 0);
    fill();
    ring->submit([&runs] { runs++; });
    ring->wait<false>();
    assert_true(runs == 7 && ring->commit_times_for_profiling() >= 1);
}

int main()
{
    const struct CMUnitTest tests[] = {
        isolated_test(a_task_may_return_what_must_not_be_discarded),
        isolated_test(attributes_have_defaults_and_are_copied),
        isolated_test(each_thread_and_usage_has_its_own_partner),
        isolated_test(workers_start_past_the_threshold_or_on_a_flush),
        isolated_test(the_ratio_decides_on_a_second_worker),
        isolated_test(a_promise_runs_its_job_once),
        isolated_test(m17_suspended_jobs_have_the_master_run_their_requests),
        isolated_test(a_ring_keeps_each_producers_order),
        isolated_test(m17_a_full_ring_starts_its_worker),
    };
    return RUN_TESTS(tests);
}
