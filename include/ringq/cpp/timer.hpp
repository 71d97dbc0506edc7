// Timers; see timer.h.
#ifndef RINGQ_CPP_TIMER_HPP
#define RINGQ_CPP_TIMER_HPP

#include <ringq/cpp/queue.hpp>

namespace rq
{

namespace internal
{
inline void end_timer(rq_timer *timer) noexcept
{
    if (timer)
        rq_timer_stop(timer, RQ_FOREVER);
    rq_timer_release(timer);
}
} // namespace internal

/// The destructor stops it, and waits for a call in progress.
class [[nodiscard]] timer : public internal::owner<rq_timer, internal::end_timer>
{
public:
    timer() noexcept = default;

    template <typename F>
    timer(const queue &on, F &&task, rq_timer_opts opts)
    {
        opts.on_end = internal::drop_in_place_of(opts.on_end);
        check(internal::hand_over(std::forward<F>(task), [&](void *arg) {
            return rq_timer_start(on.get(), internal::closure::call, arg, &opts, out());
        }));
    }

    /// Call @p task after each @p period, which must be above zero.
    template <typename Rep, typename Period, typename F>
    static timer every(const queue &on, std::chrono::duration<Rep, Period> period, F &&task,
                       rq_timer_opts opts = {})
    {
        if (!(period > period.zero()))
            throw error(EINVAL, "a timer's period must be above zero");
        opts.delay_ns = opts.period_ns = ns(period);
        return {on, std::forward<F>(task), opts};
    }

    status stop(deadline until = {}) const noexcept { return status(rq_timer_stop(get(), until)); }
    [[nodiscard]] uint64_t missed() const noexcept { return rq_timer_missed(get()); }
};

} // namespace rq

#endif
