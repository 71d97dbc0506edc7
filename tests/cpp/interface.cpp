// interface.cpp - ringq.hpp: every callable and item is destroyed once, and exceptions arrive.
#include "support/support.h"

#include <ringq/ringq.hpp>

#include <array>
#include <atomic>
#include <numeric>
#include <shared_mutex>
#include <stdexcept>
#include <string>
#include <unistd.h>
#include <vector>

// A program's own names must not clash.
namespace detail
{
}
using namespace std::chrono_literals;

namespace
{

std::atomic<int> alive;

// Move-only, and counted from its making until its last owner goes.
struct uncount {
    void operator()(std::atomic<int> *count) const { --*count; }
};
using token = std::unique_ptr<std::atomic<int>, uncount>;

token make_token()
{
    ++alive;
    return token(&alive);
}

auto counted_task(std::atomic<int> &runs)
{
    return [&runs, held = make_token()] { runs += held != nullptr; };
}

template <typename Exception, typename F>
Exception thrown_by(F body)
{
    try {
        body();
    } catch (const Exception &thrown) {
        return thrown;
    }
    give_up("nothing was thrown");
}

template <typename F>
void assert_refuses(F body, std::errc code, const char *cause)
{
    auto thrown = thrown_by<rq::error>(body);
    assert_true(thrown.code() == code);
    assert_true(std::string(thrown.what()).find(cause) != std::string::npos);
}

rq::queue concurrent(bool fibers)
{
    rq_queue_opts opts{};
    opts.concurrency = 16;
    opts.fibers = fibers;
    return rq::queue(opts);
}

std::atomic<int> plain_runs;

void plain_function()
{
    plain_runs++;
}

void callables_of_every_size_run_in_order()
{
    std::string order;
    struct alignas(256) aligned {
        std::string *order;
        void operator()() const { *order += reinterpret_cast<uintptr_t>(this) % 256 ? '?' : 'd'; }
    };
    {
        rq::queue queue;
        queue.post([&order] { order += 'a'; });
        queue.post([&order, letter = 'b']() mutable { order += letter++; });
        queue.post([&order, text = std::make_unique<char>('c')] { order += *text; });
        queue.post(aligned{&order});
        queue.post(plain_function);
        queue.post([] { plain_runs++; });
        const std::function<void()> copied = [&order] { order += 'e'; };
        queue.post(copied);
        rq::try_post(queue.get(), copied).check();
    }
    assert_string_equal(order.c_str(), "abcdee");
    assert_int_equal(plain_runs, 2);
}

void a_dropped_or_refused_callable_is_destroyed_unrun()
{
    std::atomic<int> runs{0};
    rq_queue_opts opts{};
    opts.capacity = 4;
    rq::queue queue(opts);
    queue.pause();
    queue.post(counted_task(runs));
    queue.post([&runs] { runs++; });
    queue.post_after(1h, counted_task(runs));
    auto future = queue.submit(counted_task(runs));
    assert_true(queue.try_post(counted_task(runs)).code() ==
                std::errc::resource_unavailable_try_again);
    assert_true(queue.post_wait(counted_task(runs), 1ms).code() == std::errc::timed_out);
    assert_refuses([&] { queue.post(counted_task(runs)); },
                   std::errc::resource_unavailable_try_again, "full");
    assert_int_equal(alive, 3);
    assert_int_equal(queue.cancel_all(), 4);
    assert_int_equal(alive, 0);
    assert_int_equal(runs, 0);
    assert_true(thrown_by<rq::error>([&] { future.get(); }).code() ==
                std::errc::operation_canceled);

    opts.on_drop = do_nothing;
    assert_refuses([&] { rq::queue refused(opts); }, std::errc::invalid_argument, "on_drop");
}

void a_future_carries_a_value_or_an_exception()
{
    for (bool fibers : {false, true}) {
        rq::queue queue = concurrent(fibers);
        auto value = queue.submit([] { return rq::async(make_token).get(); });
        auto failure = queue.submit([] { rq::async([] { throw std::range_error("no"); }).get(); });
        assert_non_null(value.get().get());
        assert_string_equal(thrown_by<std::range_error>([&] { failure.get(); }).what(), "no");
        assert_refuses([&] { value.get(); }, std::errc::invalid_argument, "taken");
        (void)queue.submit(make_token); // nobody asks for it
    }
    assert_int_equal(alive, 0);
}

void a_scope_ends_its_work_before_an_exception_leaves()
{
    std::atomic<int> ended{0};
    thrown_by<std::range_error>([&] {
        rq::semaphore begun;
        rq::scope scope;
        scope.run([&] {
            rq::spawn([&] {
                begun.release();
                ended += rq::sleep(1h).code() == std::errc::operation_canceled;
            });
            begun.acquire();
            throw std::range_error("out");
        });
    });
    assert_int_equal(ended, 1);
    assert_true(rq::scope(1ms).run([] { return rq::sleep(1h); }).code() == std::errc::timed_out);
    assert_true(rq::scope(-1s).run(rq_current_is_asked_to_stop));
}

void loops_and_children_compute_and_throw()
{
    std::vector<size_t> squares(1000);
    rq::parallel_for(0, squares.size(), [&](size_t i) { squares[i] = i * i; });
    assert_int_equal(std::accumulate(squares.begin(), squares.end(), size_t{0}), 332833500);
    thrown_by<std::range_error>([] {
        rq::parallel_for(0, 1000, [](size_t i) {
            if (i % 100 == 7)
                throw std::range_error("seven");
        });
    });
    int left = 0, right = 0;
    rq::fork_join([&] { left = 1; }, [&] { right = 2; });
    thrown_by<std::range_error>(
        [&] { rq::fork_join([] { throw std::range_error("left"); }, [&] { right += left; }); });
    assert_int_equal(right, 3);
    std::atomic<int> runs{0};
    rq::spawn(counted_task(runs));
    rq::spawn([&runs] { runs++; });
    rq::join().check();
    assert_int_equal(runs, 2);
    assert_int_equal(alive, 0);
}

void the_standard_guards_take_the_locks()
{
    rq::mutex mutex;
    rq::recursive_mutex recursive;
    rq::shared_mutex shared;
    rq::condition_variable changed;
    rq::wait_group tasks;
    int count = 0;
    rq::queue queue = concurrent(true);
    tasks.add(100);
    for (int i = 0; i < 100; i++)
        queue.post([&] {
            const std::scoped_lock all(mutex, recursive, shared);
            const std::lock_guard again(recursive);
            int seen = count;
            rq_yield();
            count = seen + 1;
            changed.notify_all();
            tasks.done();
        });
    std::unique_lock lock(mutex);
    changed.wait(lock, [&] { return count == 100; });
    tasks.wait();
    assert_true(changed.wait_for(lock, 1ms, [] { return false; }).code() == std::errc::timed_out);
    assert_true(thrown_by<rq::error>([&] { mutex.lock(); }).code() ==
                std::errc::resource_deadlock_would_occur);
    const std::shared_lock reading(shared);
    assert_true(queue.submit([&] { return std::shared_lock(shared, 1h).owns_lock(); }).get());
    assert_false(queue.submit([&] { return std::unique_lock(shared, 1ms).owns_lock(); }).get());
}

void a_channel_owns_exactly_what_was_sent()
{
    {
        rq::channel<token> tokens(2);
        token kept = make_token();
        tokens.send(make_token()).check();
        tokens.send(make_token()).check();
        assert_true(tokens.send(std::move(kept), 0s).code() == std::errc::timed_out);
        assert_non_null(kept.get()); // NOLINT(*-use-after-move,*.Move)
        assert_non_null(tokens.receive()->get());
        assert_int_equal(alive, 2);
    }
    assert_int_equal(alive, 0);

    rq::channel<int> numbers;
    rq::queue queue = concurrent(true);
    queue.post([&] {
        for (int i = 1; i <= 100; i++)
            numbers.send(i).check();
        numbers.close();
    });
    int sum = 0;
    while (const auto number = numbers.receive())
        sum += *number;
    assert_int_equal(sum, 5050);
    assert_true(thrown_by<rq::error>([&] { *numbers.receive(); }).code() == std::errc::broken_pipe);
}

void a_select_calls_one_handler_and_keeps_what_it_did_not_send()
{
    rq::channel<std::string> in(1), out(1);
    const std::string text(100, 'x');
    std::string seen, unsent = text;
    std::array<int, 2> ends{};
    assert_int_equal(pipe(ends.data()), 0);
    rq::queue queue;
    queue.pause();
    auto future = queue.submit([] { return 'f'; });
    out.send("full").check();
    auto select = [&](rq::deadline until) {
        return rq::select(
            until, rq::on_receive(in, [&](rq::result<std::string> item) { seen += *item; }),
            rq::on_send(out, unsent, [&](rq::status sent) { seen += sent ? 's' : '?'; }),
            rq::on_poll(ends[0], POLLIN, [&](int) { seen += 'p'; }),
            rq::on_done(future, [&] { seen += future.get(); }));
    };
    assert_true(select(1ms).code() == std::errc::timed_out);
    in.send("r").check();
    select({}).check();
    assert_true(unsent == text && *out.receive() == "full");
    select({}).check();
    assert_int_equal(write(ends[1], "p", 1), 1);
    select({}).check();
    assert_int_equal(read(ends[0], unsent.assign(1, ' ').data(), 1), 1);
    queue.resume();
    select({}).check();
    assert_string_equal(seen.c_str(), "rspf");
    assert_true(*out.receive() == text);
}

void a_select_offers_one_value_to_several_channels()
{
    rq::channel<token> first(1), second(1);
    token value;
    auto offer = [&] {
        value = make_token();
        return rq::select(0s, rq::on_send(first, value, [](rq::status sent) { sent.check(); }),
                          rq::on_send(second, value, [](rq::status sent) { sent.check(); }));
    };
    for (int i = 0; i < 2; i++) {
        offer().check();
        assert_null(value.get());
    }
    assert_true(offer().code() == std::errc::timed_out);
    assert_non_null(value.get());
    assert_int_equal(alive, 3);
    assert_non_null(first.receive()->get());
    assert_non_null(second.receive()->get());
    value.reset();
    assert_int_equal(alive, 0);
}

void a_mistake_throws_and_every_error_names_its_cause()
{
    rq::queue queue;
    std::atomic<int> runs{0};
    std::string name(RQ_NAME_MAX + 1, 'n');
    rq_task_opts opts{};
    opts.name = name.c_str();
    assert_refuses([&] { (void)queue.try_post(counted_task(runs), opts); },
                   std::errc::filename_too_long, "name");
    assert_refuses([&] { (void)queue.post_wait(counted_task(runs), {}, opts); },
                   std::errc::filename_too_long, "name");
    assert_refuses([&] { (void)rq::try_post(nullptr, counted_task(runs)); },
                   std::errc::invalid_argument, "NULL");
    for (auto period : {0ms, -1ms})
        assert_refuses([&] { (void)rq::timer::every(queue, period, counted_task(runs)); },
                       std::errc::invalid_argument, "period");
    assert_int_equal(runs + alive, 0);

    rq::channel<int> empty(1);
    assert_refuses([&] { (void)*empty.receive(0ms); }, std::errc::timed_out, "deadline");
    empty.close();
    assert_refuses([&] { empty.send(1).check(); }, std::errc::broken_pipe, "closed");
}

void a_timer_ends_with_its_owner()
{
    rq::queue queue;
    rq::semaphore calls;
    {
        auto timer = rq::timer::every(queue, 1ms, [&, held = make_token()] { calls.release(); });
        calls.acquire();
        calls.acquire();
        assert_int_equal(alive, 1);
    }
    assert_int_equal(alive, 0);
}

void a_blocking_call_returns_throws_or_is_abandoned()
{
    assert_int_equal(*rq::blocking([] { return 7; }), 7);
    thrown_by<std::range_error>([] { (void)rq::blocking([] { throw std::range_error("x"); }); });
    static gate release;
    auto late = rq::blocking(
        [held = make_token()] {
            gate_wait(&release);
            return make_token();
        },
        1ms);
    assert_true(late.code() == std::errc::timed_out);
    gate_open(&release);
    WAIT_UNTIL(alive == 0);
}

void times_round_up_and_saturate()
{
    static_assert(rq::ns(1500ms) == 1500000000 && rq::ns(0s) == 0 && rq::ns(-1s) == 1);
    static_assert(rq::ns(0.25ns) == 1 && rq::ns(std::chrono::hours::max()) == RQ_FOREVER);
    assert_true(rq::deadline(std::chrono::system_clock::time_point::min()) <= rq_now());
    assert_true(rq::deadline(std::chrono::seconds::max()) == RQ_FOREVER);
    auto until = std::chrono::steady_clock::now() + 2ms;
    rq::sleep(until).check();
    assert_true(std::chrono::steady_clock::now() >= until);
}

template <void (*body)()>
void then_shut_down(void * /*unused*/)
{
    body();
    rq::check(rq_shutdown(patiently()));
}

template <void (*body)()>
void in_a_child(void ** /*state*/)
{
    run_in_child(then_shut_down<body>, nullptr);
}

} // namespace

#define TEST(body)                                           \
    {                                                        \
#body, in_a_child < body>, nullptr, nullptr, nullptr \
    }

int main()
{
    const CMUnitTest tests[] = {
        TEST(callables_of_every_size_run_in_order),
        TEST(a_dropped_or_refused_callable_is_destroyed_unrun),
        TEST(a_future_carries_a_value_or_an_exception),
        TEST(a_scope_ends_its_work_before_an_exception_leaves),
        TEST(loops_and_children_compute_and_throw),
        TEST(the_standard_guards_take_the_locks),
        TEST(a_channel_owns_exactly_what_was_sent),
        TEST(a_select_calls_one_handler_and_keeps_what_it_did_not_send),
        TEST(a_select_offers_one_value_to_several_channels),
        TEST(a_mistake_throws_and_every_error_names_its_cause),
        TEST(a_timer_ends_with_its_owner),
        TEST(a_blocking_call_returns_throws_or_is_abandoned),
        TEST(times_round_up_and_saturate),
    };
    return RUN_TESTS(tests);
}
