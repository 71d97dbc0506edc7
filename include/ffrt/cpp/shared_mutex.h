/* FFRT's read-write lock, in C++. It works with std::unique_lock and std::shared_lock. */
#ifndef RINGQ_FFRT_CPP_SHARED_MUTEX_H
#define RINGQ_FFRT_CPP_SHARED_MUTEX_H

#include <ffrt/cpp/base.h>
#include <ffrt/shared_mutex.h>

namespace ffrt
{

class shared_mutex : public ffrt_rwlock_t
{
public:
    constexpr shared_mutex() noexcept : ffrt_rwlock_t() {}
    ~shared_mutex() { ffrt_rwlock_destroy(this); }
    shared_mutex(const shared_mutex &) = delete;
    shared_mutex &operator=(const shared_mutex &) = delete;

    void lock() { ffrt_rwlock_wrlock(this); }
    bool try_lock() { return ffrt_rwlock_trywrlock(this) == ffrt_success; }
    void unlock() { ffrt_rwlock_unlock(this); }

    void lock_shared() { ffrt_rwlock_rdlock(this); }
    bool try_lock_shared() { return ffrt_rwlock_tryrdlock(this) == ffrt_success; }
    void unlock_shared() { ffrt_rwlock_unlock(this); }
};

} // namespace ffrt

#endif
