// Queues. A task is any callable that takes no argument; it need not be copyable. It is destroyed
// once it has run, been dropped or been refused. An exception that leaves a posted task calls
// std::terminate(), as one that leaves a std::thread does.
#ifndef RINGQ_CPP_QUEUE_HPP
#define RINGQ_CPP_QUEUE_HPP

#include <ringq/cpp/future.hpp>

namespace rq
{

namespace internal
{
// A mistake throws, or it would pass for a full queue and its cause would be lost.
inline status submitted(int returned)
{
    if (returned == -EINVAL || returned == -ENAMETOOLONG || returned == -E2BIG)
        check(returned);
    return status(returned);
}
} // namespace internal

/// rq_submit() to any queue, such as rq_current_queue() or one that C code has made.
template <typename F>
status try_post(rq_queue *queue, F &&task, rq_task_opts opts = {})
{
    opts.on_drop = internal::drop_in_place_of(opts.on_drop);
    return internal::submitted(internal::hand_over(std::forward<F>(task), [&](void *arg) {
        return rq_submit(queue, internal::closure::run, arg, &opts, nullptr);
    }));
}

/// The destructor is rq_queue_destroy(): it runs the tasks that are due, and waits for them.
class queue : public internal::owner<rq_queue, rq_queue_destroy>
{
public:
    explicit queue(rq_queue_opts opts = {})
    {
        internal::drop_in_place_of(opts.on_drop_with_fn ? run_ : opts.on_drop);
        opts.on_drop_with_fn = [](rq_fn fn, void *arg) {
            if (fn == internal::closure::run)
                internal::closure::drop(arg);
        };
        check(rq_queue_create(out(), &opts));
    }

    /// These throw if the queue is full or closed.
    template <typename F>
    void post(F &&task) const
    {
        check(post_plain(std::forward<F>(task)));
    }
    template <typename F>
    void post(F &&task, const rq_task_opts &opts) const
    {
        check(-try_post(std::forward<F>(task), opts).code().value());
    }
    template <typename Rep, typename Period, typename F>
    void post_after(std::chrono::duration<Rep, Period> delay, F &&task,
                    rq_task_opts opts = {}) const
    {
        opts.delay_ns = ns(delay);
        post(std::forward<F>(task), opts);
    }
    template <typename F>
    auto submit(F &&task, rq_task_opts opts = {}) const
    {
        opts.on_drop = internal::drop_in_place_of(opts.on_drop);
        return future<internal::result_of<F>>(std::forward<F>(task), [&](void *arg, rq_task **out) {
            return rq_submit(get(), run_, arg, &opts, out);
        });
    }

    /// These say so instead, and throw only for a mistake. The last waits for room, as
    /// rq_submit_wait() does.
    template <typename F>
    status try_post(F &&task) const
    {
        return internal::submitted(post_plain(std::forward<F>(task)));
    }
    template <typename F>
    status try_post(F &&task, const rq_task_opts &opts) const
    {
        return rq::try_post(get(), std::forward<F>(task), opts);
    }
    template <typename F>
    status post_wait(F &&task, deadline until = {}, rq_task_opts opts = {}) const
    {
        opts.on_drop = internal::drop_in_place_of(opts.on_drop);
        return internal::submitted(internal::hand_over(std::forward<F>(task), [&](void *arg) {
            return rq_submit_wait(get(), run_, arg, &opts, nullptr, until);
        }));
    }

    void drain() const { check(rq_queue_drain(get(), RQ_FOREVER)); }
    status drain(deadline until) const noexcept { return status(rq_queue_drain(get(), until)); }
    void pause() const { check(rq_queue_pause(get())); }
    void resume() const { check(rq_queue_resume(get())); }
    void close() const { check(rq_queue_close(get())); }
    void ask_to_stop() const { check(rq_queue_ask_to_stop(get())); }
    int64_t cancel_all() const { return check(rq_queue_cancel_all(get())); }
    [[nodiscard]] int64_t count() const { return check(rq_queue_count(get())); }

private:
    template <typename F>
    int post_plain(F &&task) const
    {
        using Task = std::decay_t<F>;
        if constexpr (internal::is_small<Task>)
            return rq_post(get(), internal::run_small<Task>, internal::pack<Task>(task));
        else
            return internal::hand_over(std::forward<F>(task),
                                       [this](void *arg) { return rq_post(get(), run_, arg); });
    }

    // Each shared library may have its own copy, and the queue knows its creator's.
    rq_fn run_ = internal::closure::run;
};

} // namespace rq

#endif
