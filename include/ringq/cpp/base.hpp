// Errors, results and times.
#ifndef RINGQ_CPP_BASE_HPP
#define RINGQ_CPP_BASE_HPP

#include <ringq/ringq.h>

#include <chrono>
#include <optional>
#include <system_error>
#include <utility>

namespace rq
{

/// what() has the cause, from rq_last_error().
class error : public std::system_error
{
public:
    error(int number, const char *cause) : std::system_error(number, std::generic_category(), cause)
    {
    }
};

/// Throw if @p returned, the result of a C call, is an error. Otherwise pass it on.
template <typename Integer>
Integer check(Integer returned)
{
    if (returned < 0)
        throw error(static_cast<int>(-returned), rq_last_error());
    return returned;
}

/// How a wait ended. It is true after success.
class [[nodiscard]] status
{
public:
    explicit status(int returned) noexcept : number_(returned < 0 ? -returned : 0) {}
    explicit operator bool() const noexcept { return number_ == 0; }

    /// Compare it with std::errc::timed_out, operation_canceled or broken_pipe.
    [[nodiscard]] std::error_code code() const noexcept
    {
        return {number_, std::generic_category()};
    }

    /// Throw after a failure.
    void check() const
    {
        if (number_)
            throw failure();
    }

protected:
    // By now rq_last_error() may be about another call.
    [[nodiscard]] error failure() const
    {
        return {number_, number_ == ETIMEDOUT   ? "the deadline passed"
                         : number_ == ECANCELED ? "the caller was stopped, or the task dropped"
                         : number_ == EPIPE     ? "the channel is closed"
                                                : "a ringq call failed"};
    }

private:
    int number_;
};

/// A status that has a value after success. Asking a failure for its value throws.
template <typename T>
class [[nodiscard]] result : public status
{
public:
    explicit result(status failed) noexcept : status(failed) {}
    result(std::in_place_t /*tag*/, T &&value) : status(0), value_(std::move(value)) {}

    T &operator*() & { return *operator->(); }
    T operator*() && { return std::move(*operator->()); }
    const T &operator*() const & { return *operator->(); }
    T *operator->() { return value_ ? value_.operator->() : throw failure(); }
    const T *operator->() const { return value_ ? value_.operator->() : throw failure(); }

private:
    std::optional<T> value_;
};

/// A duration for an option that ends in _ns. It rounds up and saturates; only zero gives 0.
template <typename Rep, typename Period>
constexpr uint64_t ns(std::chrono::duration<Rep, Period> span) noexcept
{
    long double count = std::chrono::duration<long double, std::nano>(span).count();
    if (!(count > 0))
        return span != span.zero();
    if (count >= static_cast<long double>(RQ_FOREVER))
        return RQ_FOREVER;
    auto whole = static_cast<uint64_t>(count);
    return whole + (static_cast<long double>(whole) < count);
}

/// A time of any clock, or a duration from now. By default it never comes. C calls take one too.
class deadline
{
public:
    constexpr deadline() noexcept = default;

    template <typename Rep, typename Period>
    deadline(std::chrono::duration<Rep, Period> span) noexcept
        : at_(span > span.zero() ? rq_after(ns(span)) : 1)
    {
    }

    template <typename Clock, typename Duration>
    deadline(std::chrono::time_point<Clock, Duration> time)
        : deadline(wide(time.time_since_epoch()) - wide(Clock::now().time_since_epoch()))
    {
    }

    constexpr operator uint64_t() const noexcept { return at_; }

private:
    using wide = std::chrono::duration<long double, std::nano>; // no time_point::max() overflows it
    uint64_t at_ = RQ_FOREVER;
};

/// rq_sleep_until().
inline status sleep(deadline until) noexcept
{
    return status(rq_sleep_until(until));
}

namespace internal
{

// Unlike std::unique_ptr, it is sure to keep its pointer while @p end runs, when tasks may use it.
template <typename Handle, auto end>
class owner
{
public:
    owner() noexcept = default;
    owner(owner &&other) noexcept : handle_(std::exchange(other.handle_, nullptr)) {}
    owner &operator=(owner &&other) noexcept
    {
        owner ended(std::move(other));
        std::swap(handle_, ended.handle_);
        return *this;
    }
    ~owner() { end(handle_); }

    [[nodiscard]] Handle *get() const noexcept { return handle_; }

protected:
    Handle **out() noexcept { return &handle_; }

private:
    Handle *handle_ = nullptr;
};

} // namespace internal
} // namespace rq

#endif
