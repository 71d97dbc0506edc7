/* FFRT's mutex for very short sections. A wait blocks the thread, even in a task, so do not wait
 * for anything else while holding one. */
#ifndef RINGQ_FFRT_CPP_FAST_MUTEX_H
#define RINGQ_FFRT_CPP_FAST_MUTEX_H

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace ffrt
{

class fast_mutex
{
public:
    constexpr fast_mutex() noexcept = default;
    ~fast_mutex() {} /* NOLINT(modernize-use-equals-default): FFRT's is not trivial */
    fast_mutex(const fast_mutex &) = delete;
    fast_mutex &operator=(const fast_mutex &) = delete;

    /* Each acquire pairs with the release in unlock(). */
    bool try_lock() noexcept
    {
        int expected = is_free;
        return __atomic_compare_exchange_n(&word_, &expected, is_held, false, __ATOMIC_ACQUIRE,
                                           __ATOMIC_RELAXED);
    }

    void lock() noexcept
    {
        if (try_lock())
            return;
        while (__atomic_exchange_n(&word_, is_awaited, __ATOMIC_ACQUIRE) != is_free)
            syscall(SYS_futex, &word_, FUTEX_WAIT_PRIVATE, is_awaited, nullptr);
    }

    void unlock() noexcept
    {
        if (__atomic_exchange_n(&word_, is_free, __ATOMIC_RELEASE) == is_awaited)
            syscall(SYS_futex, &word_, FUTEX_WAKE_PRIVATE, 1);
    }

private:
    enum : int {
        is_free,
        is_held,
        is_awaited
    };
    int word_ = is_free;
};

} // namespace ffrt

#endif
