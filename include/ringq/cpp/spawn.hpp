// Fork-join and parallel loops; see spawn.h.
#ifndef RINGQ_CPP_SPAWN_HPP
#define RINGQ_CPP_SPAWN_HPP

#include <ringq/cpp/future.hpp>

#include <atomic>

namespace rq
{

namespace internal
{

template <typename F>
struct caught_call {
    std::remove_reference_t<F> &callable;
    std::exception_ptr thrown;

    static void run(void *arg) noexcept
    {
        caught_call &self = *static_cast<caught_call *>(arg);
        try {
            self.callable();
        } catch (...) {
            self.thrown = std::current_exception();
        }
    }
};

} // namespace internal

/// rq_spawn_with(). An exception that leaves @p task calls std::terminate().
template <typename F>
void spawn(F &&task, rq_spawn_opts opts)
{
    opts.on_drop = internal::drop_in_place_of(opts.on_drop);
    check(internal::hand_over(std::forward<F>(task), [&](void *arg) {
        return rq_spawn_with(internal::closure::run, arg, &opts, nullptr);
    }));
}

template <typename F>
void spawn(F &&task)
{
    using Task = std::decay_t<F>;
    if constexpr (internal::is_small<Task>)
        check(rq_spawn(internal::run_small<Task>, internal::pack<Task>(task)));
    else
        spawn(std::forward<F>(task), {});
}

/// The same, with a future.
template <typename F>
auto async(F &&task, rq_spawn_opts opts = {})
{
    opts.on_drop = internal::drop_in_place_of(opts.on_drop);
    return future<internal::result_of<F>>(std::forward<F>(task), [&](void *arg, rq_task **out) {
        return rq_spawn_with(internal::closure::run, arg, &opts, out);
    });
}

inline status join(deadline until = {}) noexcept
{
    return status(rq_join(until));
}

/// rq_fork_join(). An exception is thrown here once both have returned: @p first's, if both throw.
template <typename F, typename G>
void fork_join(F &&first, G &&second)
{
    internal::caught_call<F> one{first, {}};
    internal::caught_call<G> other{second, {}};
    check(rq_fork_join(one.run, &one, other.run, &other));
    if (one.thrown || other.thrown)
        std::rethrow_exception(one.thrown ? one.thrown : other.thrown);
}

/// Call body(i) for each i in [@p begin, @p end). After an exception no further part begins, and
/// the first one is thrown here once the others have returned.
template <typename F>
void parallel_for(size_t begin, size_t end, const F &body, size_t grain = 0)
{
    struct loop {
        const F &body;
        std::atomic<bool> has_thrown;
        std::exception_ptr thrown; // rq_parallel_for() orders it with the caller
    } shared{body, {false}, {}};
    auto run_part = [](size_t first, size_t last, void *arg) noexcept {
        loop &self = *static_cast<loop *>(arg);
        try {
            if (!self.has_thrown.load(std::memory_order_relaxed))
                for (size_t i = first; i < last; i++)
                    self.body(i);
        } catch (...) {
            if (!self.has_thrown.exchange(true))
                self.thrown = std::current_exception();
        }
    };
    check(rq_parallel_for(begin, end, grain, run_part, &shared));
    if (shared.thrown)
        std::rethrow_exception(shared.thrown);
}

} // namespace rq

#endif
