// How a callable, and what it returns or throws, travels through a task's one argument.
// Programs do not use this header's names.
#ifndef RINGQ_CPP_CLOSURE_HPP
#define RINGQ_CPP_CLOSURE_HPP

#include <ringq/cpp/base.hpp>

#include <cstring>
#include <exception>
#include <functional>
#include <memory>
#include <new>
#include <type_traits>

namespace rq::internal
{

// A base for what one thread makes and another frees.
struct allocated {
    static void *operator new(size_t size)
    {
        void *block = rq_alloc(size);
        return block ? block : throw std::bad_alloc();
    }
    static void operator delete(void *block) noexcept { rq_free(block); }
    static void *operator new(size_t size, std::align_val_t to) { return ::operator new(size, to); }
    static void operator delete(void *block, std::align_val_t to) noexcept
    {
        ::operator delete(block, to);
    }
};

// A callable that is copied into the argument itself, and needs no freeing.
template <typename F>
inline constexpr bool is_small = sizeof(F) <= sizeof(void *) && std::is_trivially_copyable_v<F>;

template <typename F>
void *pack(const F &callable) noexcept
{
    void *arg = nullptr;
    if constexpr (!std::is_empty_v<F>)
        std::memcpy(&arg, std::addressof(callable), sizeof(F));
    return arg;
}

// The functions that C calls are noexcept, since no exception may pass through ringq.
template <typename F>
void run_small(void *arg) noexcept // NOLINT(bugprone-exception-escape)
{
    alignas(F) unsigned char bytes[sizeof(F)];
    std::memcpy(bytes, &arg, sizeof bytes);
    (void)(*std::launder(reinterpret_cast<F *>(bytes)))();
}

// Any other callable.
struct closure : allocated {
    closure() = default;
    closure(const closure &) = delete;
    closure &operator=(const closure &) = delete;
    virtual ~closure() = default;
    virtual void operator()() = 0;

    static void call(void *self) noexcept { (*static_cast<closure *>(self))(); }
    static void drop(void *self) noexcept { delete static_cast<closure *>(self); }
    static void run(void *self) noexcept
    {
        call(self);
        drop(self);
    }
};

template <typename F>
class closure_of final : public closure
{
public:
    template <typename G>
    closure_of(std::in_place_t /*tag*/, G &&callable) : callable_(std::forward<G>(callable))
    {
    }
    void operator()() override { (void)callable_(); }

private:
    F callable_;
};

// Offer @p callable to start(arg), a C call. If that fails, the callable is destroyed.
template <typename F, typename Start>
int hand_over(F &&callable, Start start)
{
    closure *arg = new closure_of<std::decay_t<F>>(std::in_place, std::forward<F>(callable));
    int returned = start(arg);
    if (returned < 0)
        closure::drop(arg);
    return returned;
}

template <typename F>
using result_of = std::decay_t<std::invoke_result_t<std::decay_t<F> &>>;

// What a call returned or threw.
template <typename T>
class outcome
{
public:
    template <typename F>
    void capture(F &callable) noexcept
    {
        try {
            if constexpr (std::is_void_v<T>)
                callable();
            else
                value_.emplace(callable());
        } catch (...) {
            thrown_ = std::current_exception();
        }
    }

    T take()
    {
        if (thrown_)
            std::rethrow_exception(std::exchange(thrown_, nullptr));
        if constexpr (!std::is_void_v<T>)
            return std::move(*value_); // NOLINT(bugprone-unchecked-optional-access)
    }

private:
    std::optional<std::conditional_t<std::is_void_v<T>, bool, T>> value_;
    std::exception_ptr thrown_;
};

// A task and its caller share the outcome, since either may be the first to go.
template <typename F>
auto capturing(std::shared_ptr<outcome<result_of<F>>> shared, F &&callable)
{
    return [shared = std::move(shared), callable = std::forward<F>(callable)]() mutable {
        shared->capture(callable);
    };
}

// The callback is how a callable gets destroyed, so that is also where a program sees a drop.
inline rq_fn drop_in_place_of(rq_fn programs)
{
    return programs ? throw error(EINVAL, "a C++ callable is destroyed when it is dropped or ends, "
                                          "so leave on_drop and on_end unset")
                    : closure::drop;
}

} // namespace rq::internal

#endif
