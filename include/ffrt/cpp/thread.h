/* FFRT's thread: a general task with the interface of std::thread. It needs C++17. */
#ifndef RINGQ_FFRT_CPP_THREAD_H
#define RINGQ_FFRT_CPP_THREAD_H

#include <ffrt/cpp/task.h>

#include <exception>
#include <system_error>
#include <tuple>

namespace ffrt
{
namespace ringq_detail
{

template <class F, class... Args>
using result_of_copies = std::invoke_result_t<std::decay_t<F>, std::decay_t<Args>...>;

/* A callable that makes the call once, with copies of all its parts. */
template <class F, class... Args>
auto bind_copies(F &&callable, Args &&...args)
{
    using parts = std::tuple<std::decay_t<F>, std::decay_t<Args>...>;
    return [call = parts(std::forward<F>(callable),
                         std::forward<Args>(args)...)]() mutable -> decltype(auto) {
        return std::apply(
            [](auto &&...part) -> decltype(auto) {
                return std::invoke(std::forward<decltype(part)>(part)...);
            },
            std::move(call));
    };
} /* NOLINT(clang-analyzer-cplusplus.NewDeleteLeaks): it loses track of moved captures */

/* As submit_h(), for a caller who would wait for ever if there were no task. */
template <class F>
task_handle start(F &&task, const task_attr &attr)
{
    task_handle handle = ffrt::submit_h(std::forward<F>(task), attr);
#ifdef __cpp_exceptions
    if (!handle)
        throw std::system_error(EAGAIN, std::generic_category(), "ffrt cannot start a task");
#endif
    return handle;
}

} // namespace ringq_detail

/** A constructor throws std::system_error if the task is refused. */
class thread
{
public:
    thread() noexcept = default;

    template <class F, class... Args, class = ringq_detail::result_of_copies<F, Args...>>
    explicit thread(F &&callable, Args &&...args)
        : thread("", qos_default, std::forward<F>(callable), std::forward<Args>(args)...)
    {
    }

    template <class F, class... Args, class = ringq_detail::result_of_copies<F, Args...>>
    explicit thread(qos level, F &&callable, Args &&...args)
        : thread("", level, std::forward<F>(callable), std::forward<Args>(args)...)
    {
    }

    template <class F, class... Args, class = ringq_detail::result_of_copies<F, Args...>>
    explicit thread(const char *name, qos level, F &&callable, Args &&...args)
        : task_(std::make_unique<task_handle>())
    {
        *task_ = ringq_detail::start(
            ringq_detail::bind_copies(std::forward<F>(callable), std::forward<Args>(args)...),
            task_attr(name).qos(level));
    }

    thread(thread &&) noexcept = default;

    /** Like destruction, this calls std::terminate() on a joinable thread. */
    thread &operator=(thread &&other) noexcept
    {
        thread earlier(std::move(*this));
        task_ = std::move(other.task_);
        return *this;
    }

    ~thread()
    {
        if (joinable())
            std::terminate();
    }

    bool joinable() const noexcept { return task_ && *task_ != nullptr; }
    void detach() noexcept { task_.reset(); }

    /** It does nothing unless the thread is joinable. */
    void join()
    {
        if (task_)
            ffrt::wait({*task_});
        detach();
    }

private:
    std::unique_ptr<task_handle> task_;
};

} // namespace ffrt

#endif
