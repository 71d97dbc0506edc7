/* FFRT's condition variable, in C++. A wait of zero or less times out at once, and one that is too
 * long to count is for ever. */
#ifndef RINGQ_FFRT_CPP_CONDITION_VARIABLE_H
#define RINGQ_FFRT_CPP_CONDITION_VARIABLE_H

#include <ffrt/condition_variable.h>
#include <ffrt/cpp/mutex.h>

namespace ffrt
{

enum class cv_status {
    no_timeout,
    timeout
};

class condition_variable : public ffrt_cond_t
{
    using lock_type = std::unique_lock<mutex>;

public:
    constexpr condition_variable() noexcept : ffrt_cond_t() {}
    ~condition_variable() { ffrt_cond_destroy(this); }
    condition_variable(const condition_variable &) = delete;
    condition_variable &operator=(const condition_variable &) = delete;

    void notify_one() noexcept { ffrt_cond_signal(this); }
    void notify_all() noexcept { ffrt_cond_broadcast(this); }

    void wait(lock_type &lock) { ffrt_cond_wait(this, lock.mutex()); }

    template <class Pred>
    void wait(lock_type &lock, Pred &&is_ready)
    {
        while (!is_ready())
            wait(lock);
    }

    template <class Rep, class Period>
    cv_status wait_for(lock_type &lock, const std::chrono::duration<Rep, Period> &time) noexcept
    {
        return wait_until(lock, after(time));
    }

    template <class Rep, class Period, class Pred>
    bool wait_for(lock_type &lock, const std::chrono::duration<Rep, Period> &time,
                  Pred &&is_ready) noexcept
    {
        return wait_until(lock, after(time), std::forward<Pred>(is_ready));
    }

    /** It times out only once @p time has come on its own clock. */
    template <class Clock, class Duration>
    cv_status wait_until(lock_type &lock,
                         const std::chrono::time_point<Clock, Duration> &time) noexcept
    {
        for (ringq_detail::wide_ns left; (left = ringq_detail::time_until(time)).count() > 0;) {
            uint64_t ns = ringq_detail::count_of<std::nano>(after(left).time_since_epoch());
            timespec until = {static_cast<time_t>(ns / std::nano::den),
                              static_cast<long>(ns % std::nano::den)};
            if (ffrt_cond_timedwait(this, lock.mutex(), &until) != ffrt_error_timedout)
                return cv_status::no_timeout;
        }
        return cv_status::timeout;
    }

    template <class Clock, class Duration, class Pred>
    bool wait_until(lock_type &lock, const std::chrono::time_point<Clock, Duration> &time,
                    Pred &&is_ready) noexcept
    {
        while (!is_ready())
            if (wait_until(lock, time) == cv_status::timeout)
                return is_ready();
        return true;
    }

private:
    /* steady_clock is CLOCK_MONOTONIC. */
    static std::chrono::time_point<std::chrono::steady_clock, ringq_detail::wide_ns>
    after(ringq_detail::wide_ns time) noexcept
    {
        return std::chrono::steady_clock::now() + time;
    }
};

} // namespace ffrt

#endif
