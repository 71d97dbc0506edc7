/* Puts a C++ callable into FFRT's function storage. */
#ifndef RINGQ_FFRT_CPP_FUNCTION_H
#define RINGQ_FFRT_CPP_FUNCTION_H

#include <ffrt/cpp/base.h>
#include <ffrt/task.h>

#include <new>
#include <type_traits>
#include <utility>

namespace ffrt
{

template <class T>
struct function {
    ffrt_function_header_t header;
    T closure;
};

/** An exception that leaves the closure ends the process. */
template <class T>
void exec_function_wrapper(void *storage) noexcept /* NOLINT(bugprone-exception-escape) */
{
    (void)static_cast<function<std::decay_t<T>> *>(storage)->closure();
}

template <class T>
void destroy_function_wrapper(void *storage) noexcept
{
    using closure = std::decay_t<T>;
    static_cast<function<closure> *>(storage)->closure.~closure();
}

namespace ringq_detail
{

template <class T>
using fits_storage =
    std::integral_constant<bool, sizeof(function<T>) <= ffrt_auto_managed_function_storage_size &&
                                     alignof(T) <= 16>;

inline void throw_bad_alloc()
{
#ifdef __cpp_exceptions
    throw std::bad_alloc();
#endif
}

/* Storage has no call that frees it, but an attribute frees its callback. */
struct storage_discarder {
    void operator()(void *storage) const noexcept
    {
        ffrt_task_attr_t attr;
        ffrt_task_attr_init(&attr);
        ffrt_task_attr_set_timeout_callback(&attr, ::new (storage) ffrt_function_header_t{});
        ffrt_task_attr_destroy(&attr);
    }
};

} // namespace ringq_detail

/**
 * Copy or move @p callable into new function storage, for a C call to submit or keep.
 * Out of memory it throws std::bad_alloc, or gives NULL where exceptions are off.
 */
template <class T>
ffrt_function_header_t *
create_function_wrapper(T &&callable, ffrt_function_kind_t kind = ffrt_function_kind_general)
{
    using closure = std::decay_t<T>;
    static_assert(ringq_detail::fits_storage<closure>::value,
                  "the callable must be at most 64 bytes, and aligned to at most 16");
    std::unique_ptr<void, ringq_detail::storage_discarder> storage(
        ffrt_alloc_auto_managed_function_storage_base(kind));
    if (!storage) {
        ringq_detail::throw_bad_alloc();
        return nullptr;
    }
    auto *made = static_cast<function<closure> *>(storage.get());
    ::new (static_cast<void *>(std::addressof(made->closure))) closure(std::forward<T>(callable));
    made->header.exec = exec_function_wrapper<closure>;
    made->header.destroy = std::is_trivially_destructible<closure>::value
                               ? nullptr
                               : destroy_function_wrapper<closure>;
    return static_cast<ffrt_function_header_t *>(storage.release());
}

namespace ringq_detail
{

/* What a braced list becomes, where FFRT takes a std::function. */
using any_task = std::function<void()>;

/* What is kept of an argument for which FFRT takes a std::function: itself, if it can be called. */
template <class F, class = void>
struct kept {
    using type = std::function<void()>;
};

template <class F>
struct kept<F, decltype(void(std::declval<std::decay_t<F> &>()()))> {
    using type = std::decay_t<F>;
};

template <class F>
using kept_t = typename kept<F>::type;

template <class F>
ffrt_function_header_t *store(F &&callable, std::true_type /* fits */)
{
    using source = std::conditional_t<std::is_same<kept_t<F>, std::decay_t<F>>::value, F &&,
                                      std::function<void()>>;
    return create_function_wrapper(static_cast<source>(std::forward<F>(callable)));
}

template <class F>
ffrt_function_header_t *store(F &&callable, std::false_type /* fits */)
{
    return create_function_wrapper(
        [box = std::make_unique<kept_t<F>>(std::forward<F>(callable))] { (void)(*box)(); });
}

/* As create_function_wrapper(), for a callable of any size. */
template <class F>
ffrt_function_header_t *store(F &&callable)
{
    return store(std::forward<F>(callable), fits_storage<kept_t<F>>());
}

/* Whether a callable can travel as the bytes of a @p Room, and so needs no storage. */
template <class F, class Room, class T = kept_t<F>>
using fits_in = std::integral_constant<bool, sizeof(T) <= sizeof(Room) &&
                                                 std::is_trivially_copy_constructible<T>::value &&
                                                 std::is_trivially_destructible<T>::value>;

template <class F>
using fits_word = fits_in<F, void *>;

template <class Room, class T>
Room to_bytes(T callable) noexcept
{
    Room room{};
    if (std::is_empty<T>::value)
        return room;
    /* GCC 12 can lose a captured address in the copy, and then assume that the task never writes
     * there. This tells it that whatever the callable points to escapes. */
    __asm__ __volatile__("" : : "r"(std::addressof(callable)) : "memory");
    __builtin_memcpy(&room, std::addressof(callable), sizeof callable);
    return room;
}

template <class T>
void *to_word(T callable) noexcept
{
    return to_bytes<void *>(callable);
}

template <class T>
void call_bytes(void *bytes) noexcept /* NOLINT(bugprone-exception-escape) */
{
    alignas(T) unsigned char callable[sizeof(T)];
    __builtin_memcpy(callable, bytes, sizeof callable);
    (void)(*static_cast<T *>(static_cast<void *>(callable)))();
}

template <class T>
void call_word(void *word) noexcept /* NOLINT(bugprone-exception-escape) */
{
    call_bytes<T>(&word);
}

} // namespace ringq_detail
} // namespace ffrt

#endif
