// A task's handle, with what the task returned or threw.
#ifndef RINGQ_CPP_FUTURE_HPP
#define RINGQ_CPP_FUTURE_HPP

#include <ringq/cpp/closure.hpp>

namespace rq
{

/// Destroying a future neither waits for its task nor cancels it.
template <typename T>
class [[nodiscard]] future : internal::owner<rq_task, rq_task_release>
{
public:
    future() noexcept = default;

    /// Start @p callable with start(arg, handle). queue::submit() and rq::async() do this.
    template <typename F, typename Start>
    future(F &&callable, Start start) : outcome_(std::make_shared<internal::outcome<T>>())
    {
        check(internal::hand_over(internal::capturing(outcome_, std::forward<F>(callable)),
                                  [&](void *arg) { return start(arg, out()); }));
    }

    /// Wait, and then return the task's value or throw its exception, once. A task that was dropped
    /// gives rq::error with std::errc::operation_canceled.
    T get()
    {
        if (!outcome_)
            throw error(EINVAL, "the future has no task, or its result has been taken");
        check(rq_task_wait(task(), RQ_FOREVER));
        return std::exchange(outcome_, nullptr)->take();
    }

    status wait(deadline until = {}) const noexcept { return status(rq_task_wait(task(), until)); }

    /// rq_task_cancel(). Return: whether this call dropped the task.
    bool cancel() const noexcept { return rq_task_cancel(task()) == 0; }

    [[nodiscard]] rq_task *task() const noexcept { return owner::get(); }

private:
    std::shared_ptr<internal::outcome<T>> outcome_;
};

/// rq_blocking(). After a timeout or a stop the callable runs on, so it must own what it uses.
/// Return: a result with its value, or a status if it has none. Its exception is thrown here.
template <typename F>
auto blocking(F &&callable, deadline until = {})
{
    using T = internal::result_of<F>;
    using internal::closure;
    auto outcome = std::make_shared<internal::outcome<T>>();
    int returned = 0;
    internal::hand_over(internal::capturing(outcome, std::forward<F>(callable)), [&](void *arg) {
        returned = rq_blocking(closure::call, arg, closure::drop, until);
        return returned == -ETIMEDOUT || returned == -ECANCELED ? 0 : -1; // else it is still ours
    });
    if (returned != -ETIMEDOUT && returned != -ECANCELED)
        check(returned);
    if constexpr (std::is_void_v<T>) {
        if (!returned)
            outcome->take();
        return status(returned);
    } else {
        return returned ? result<T>(status(returned)) : result<T>(std::in_place, outcome->take());
    }
}

} // namespace rq

#endif
