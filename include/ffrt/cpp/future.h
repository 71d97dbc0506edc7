/* FFRT's futures, whose waits suspend a task. They need C++17. They carry no exceptions, and a
 * promise that is dropped leaves its future waiting. */
#ifndef RINGQ_FFRT_CPP_FUTURE_H
#define RINGQ_FFRT_CPP_FUTURE_H

#include <ffrt/cpp/condition_variable.h>
#include <ffrt/cpp/thread.h>

#include <optional>

namespace ffrt
{

enum class future_status {
    ready,
    timeout,
    deferred
};

namespace detail
{

template <class R>
struct kept_result {
    using type = R;
};

template <class R>
struct kept_result<R &> {
    using type = std::reference_wrapper<R>;
};

template <>
struct kept_result<void> {
    struct type {
    };
};

template <class R>
struct shared_result {
    mutex lock;
    condition_variable was_set;
    std::optional<typename kept_result<R>::type> value;

    template <class... Value>
    void set(Value &&...given)
    {
        std::lock_guard<mutex> held(lock);
        value.emplace(std::forward<Value>(given)...);
        was_set.notify_all();
    }

    template <class F, class... Args>
    void set_from(F &callable, Args &&...args)
    {
        if constexpr (std::is_void_v<R>) {
            std::invoke(callable, std::forward<Args>(args)...);
            set();
        } else {
            set(std::invoke(callable, std::forward<Args>(args)...));
        }
    }

    std::unique_lock<mutex> await()
    {
        std::unique_lock<mutex> held(lock);
        was_set.wait(held, [this] { return value.has_value(); });
        return held;
    }
};

} // namespace detail

template <class R>
class future
{
public:
    future() noexcept = default;
    explicit future(std::shared_ptr<detail::shared_result<R>> result) noexcept
        : result_(std::move(result))
    {
    }
    future(future &&) noexcept = default;
    future &operator=(future &&) noexcept = default;

    bool valid() const noexcept { return result_ != nullptr; }
    void swap(future &other) noexcept { result_.swap(other.result_); }

    /** Wait for the value and take it, which leaves the future invalid. */
    R get()
    {
        auto result = std::move(result_);
        auto held = result->await();
        if constexpr (!std::is_void_v<R>)
            return std::move(*result->value);
    }

    void wait() const { result_->await(); }

    template <class Rep, class Period>
    future_status wait_for(const std::chrono::duration<Rep, Period> &time) const
    {
        return wait_until(std::chrono::steady_clock::now() + detail::wide_ns(time));
    }

    template <class Clock, class Duration>
    future_status wait_until(const std::chrono::time_point<Clock, Duration> &time) const
    {
        std::unique_lock<mutex> held(result_->lock);
        auto is_set = [this] { return result_->value.has_value(); };
        return result_->was_set.wait_until(held, time, is_set) ? future_status::ready
                                                               : future_status::timeout;
    }

private:
    std::shared_ptr<detail::shared_result<R>> result_;
};

namespace detail
{

template <class R>
class promise_base
{
public:
    promise_base() = default;
    promise_base(promise_base &&) noexcept = default;
    promise_base &operator=(promise_base &&) noexcept = default;

    future<R> get_future() { return future<R>(result_); }
    void swap(promise_base &other) noexcept { result_.swap(other.result_); }

protected:
    /* Through a copy, since whoever gets the value may destroy this promise at once. */
    template <class... Value>
    void set(Value &&...given)
    {
        std::shared_ptr<shared_result<R>>(result_)->set(std::forward<Value>(given)...);
    }

private:
    std::shared_ptr<shared_result<R>> result_ = std::make_shared<shared_result<R>>();
};

} // namespace detail

/** A second value replaces the first. */
template <class R>
class promise : public detail::promise_base<R>
{
public:
    void set_value(const R &value) { this->set(value); }
    void set_value(R &&value) { this->set(std::move(value)); }
};

template <>
class promise<void> : public detail::promise_base<void>
{
public:
    void set_value() { set(); }
};

template <class Signature>
class packaged_task;

/** Copies share the callable and the result. */
template <class R, class... Args>
class packaged_task<R(Args...)>
{
    struct job : detail::shared_result<R> {
        virtual ~job() = default;
        virtual void run(Args &&...args) = 0;
    };

    template <class F>
    struct job_of : job {
        explicit job_of(F given) : callable(std::move(given)) {}
        void run(Args &&...args) override { this->set_from(callable, std::forward<Args>(args)...); }
        F callable;
    };

public:
    packaged_task() noexcept = default;

    template <class F, class = std::enable_if_t<!std::is_same_v<F, packaged_task>>>
    explicit packaged_task(F callable) : job_(std::make_shared<job_of<F>>(std::move(callable)))
    {
    }

    bool valid() const noexcept { return job_ != nullptr; }
    void swap(packaged_task &other) noexcept { job_.swap(other.job_); }
    future<R> get_future() { return future<R>(job_); }
    void operator()(Args... args) { std::shared_ptr<job>(job_)->run(std::forward<Args>(args)...); }

private:
    std::shared_ptr<job> job_;
};

/**
 * Make the call as a general task, at once, with copies of the arguments. Destroying the future
 * does not wait. It throws std::system_error if the task is refused.
 */
template <class F, class... Args>
future<detail::result_of_copies<F, Args...>> async(F &&callable, Args &&...args)
{
    using R = detail::result_of_copies<F, Args...>;
    auto result = std::make_shared<detail::shared_result<R>>();
    auto call = detail::bind_copies(std::forward<F>(callable), std::forward<Args>(args)...);
    detail::start([result, call = std::move(call)]() mutable { result->set_from(call); }, "");
    return future<R>(std::move(result));
}

} // namespace ffrt

#endif
