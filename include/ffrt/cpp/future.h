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

struct non_copyable {
    non_copyable(const non_copyable &) = delete;
    non_copyable &operator=(const non_copyable &) = delete;

protected:
    non_copyable() = default;
    ~non_copyable() = default;
};

namespace detail
{

template <class R>
struct kept_result {
    using type = std::optional<R>;
};

template <class R>
struct kept_result<R &> {
    using type = std::optional<std::reference_wrapper<R>>;
};

template <>
struct kept_result<void> {
    struct type {
        bool is_set = false;
        void emplace() { is_set = true; }
        bool has_value() const { return is_set; }
    };
};

template <class R>
struct shared_state {
    mutex lock;
    condition_variable was_set;
    typename kept_result<R>::type value;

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
class future : private non_copyable
{
public:
    future() noexcept = default;
    explicit future(std::shared_ptr<detail::shared_state<R>> result) noexcept
        : result_(std::move(result))
    {
    }
    future(future &&other) noexcept : result_(std::move(other.result_)) {}
    future &operator=(future &&other) noexcept
    {
        result_ = std::move(other.result_);
        return *this;
    }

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
        return wait_until(std::chrono::steady_clock::now() + ringq_detail::wide_ns(time));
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
    std::shared_ptr<detail::shared_state<R>> result_;
};

namespace detail
{

template <class R>
class promise_base : private non_copyable
{
public:
    promise_base() = default;
    promise_base(promise_base &&other) noexcept : result_(std::move(other.result_)) {}
    promise_base &operator=(promise_base &&other) noexcept
    {
        result_ = std::move(other.result_);
        return *this;
    }

    future<R> get_future() { return future<R>(result_); }
    void swap(promise_base &other) noexcept { result_.swap(other.result_); }

protected:
    /* Through a copy, since whoever gets the value may destroy this promise at once. */
    template <class... Value>
    void set(Value &&...given)
    {
        std::shared_ptr<shared_state<R>>(result_)->set(std::forward<Value>(given)...);
    }

private:
    std::shared_ptr<shared_state<R>> result_ = std::make_shared<shared_state<R>>();
};

} // namespace detail

/** A second value replaces the first. */
template <class R>
struct promise : detail::promise_base<R> {
    void set_value(const R &value) { this->set(value); }
    void set_value(R &&value) { this->set(std::move(value)); }
};

template <>
struct promise<void> : detail::promise_base<void> {
    void set_value() { set(); }
};

template <class Signature>
struct packaged_task;

/** Copies share the callable and the result. */
template <class R, class... Args>
struct packaged_task<R(Args...)> {
    packaged_task() noexcept = default;

    /* The box lets a std::function hold a callable that cannot be copied. */
    template <class F, class = std::enable_if_t<!std::is_same_v<F, packaged_task>>>
    explicit packaged_task(F callable)
        : call_([box = std::make_shared<F>(std::move(callable))](Args... args) -> R {
              return static_cast<R>(std::invoke(*box, std::forward<Args>(args)...));
          }),
          result_(std::make_shared<detail::shared_state<R>>())
    {
    }

    bool valid() const noexcept { return call_ && result_; }
    void swap(packaged_task &other) noexcept
    {
        call_.swap(other.call_);
        result_.swap(other.result_);
    }
    future<R> get_future() { return future<R>(result_); }

    /* Through a copy, since whoever gets the value may destroy this task at once. */
    void operator()(Args... args)
    {
        auto result = result_;
        result->set_from(call_, std::forward<Args>(args)...);
    }

private:
    std::function<R(Args...)> call_;
    std::shared_ptr<detail::shared_state<R>> result_;
};

/**
 * Make the call as a general task, at once, with copies of the arguments. Destroying the future
 * does not wait. It throws std::system_error if the task is refused.
 */
template <class F, class... Args>
future<ringq_detail::result_of_copies<F, Args...>> async(F &&callable, Args &&...args)
{
    using R = ringq_detail::result_of_copies<F, Args...>;
    auto result = std::make_shared<detail::shared_state<R>>();
    auto call = ringq_detail::bind_copies(std::forward<F>(callable), std::forward<Args>(args)...);
    ringq_detail::start([result, call = std::move(call)]() mutable { result->set_from(call); }, "");
    return future<R>(std::move(result));
}

} // namespace ffrt

#endif
