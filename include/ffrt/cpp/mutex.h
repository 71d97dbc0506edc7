/* FFRT's mutexes, in C++. They work with std::lock_guard and std::unique_lock. */
#ifndef RINGQ_FFRT_CPP_MUTEX_H
#define RINGQ_FFRT_CPP_MUTEX_H

#include <ffrt/cpp/base.h>
#include <ffrt/mutex.h>

namespace ffrt
{

/** A static one is usable from the start of the program to its end. */
class mutex : public ffrt_mutex_t
{
public:
    constexpr mutex() noexcept : ffrt_mutex_t() {}
    ~mutex() { ffrt_mutex_destroy(this); }
    mutex(const mutex &) = delete;
    mutex &operator=(const mutex &) = delete;

    void lock() { ffrt_mutex_lock(this); }
    bool try_lock() { return ffrt_mutex_trylock(this) == ffrt_success; }
    void unlock() { ffrt_mutex_unlock(this); }
};

class recursive_mutex : public ffrt_mutex_t
{
public:
    recursive_mutex() noexcept
    {
        ffrt_mutexattr_init(&attr_);
        ffrt_mutexattr_settype(&attr_, ffrt_mutex_recursive);
        ffrt_mutex_init(this, &attr_);
    }
    ~recursive_mutex()
    {
        ffrt_mutexattr_destroy(&attr_);
        ffrt_mutex_destroy(this);
    }
    recursive_mutex(const recursive_mutex &) = delete;
    recursive_mutex &operator=(const recursive_mutex &) = delete;

    void lock() { ffrt_mutex_lock(this); }
    bool try_lock() { return ffrt_mutex_trylock(this) == ffrt_success; }
    void unlock() { ffrt_mutex_unlock(this); }

private:
    ffrt_mutexattr_t attr_;
};

} // namespace ffrt

#endif
