// Locks for std::lock_guard, std::unique_lock, std::scoped_lock and std::shared_lock, and other
// things to wait on; see sync.h. Unlike the standard's, a fiber may hold these while it waits.
#ifndef RINGQ_CPP_SYNC_HPP
#define RINGQ_CPP_SYNC_HPP

#include <ringq/cpp/base.hpp>

#include <mutex>

namespace rq
{

namespace internal
{

template <typename Object>
class in_place
{
public:
    constexpr in_place() noexcept = default;
    in_place(const in_place &) = delete;
    in_place &operator=(const in_place &) = delete;
    Object *get() noexcept { return &object_; }

private:
    Object object_{};
};

inline bool was_in_time(int returned)
{
    return returned != -ETIMEDOUT && check(returned) == 0;
}

template <typename Lock, auto take, auto try_take, auto give>
struct lockable : in_place<Lock> {
    void lock() { check(take(this->get(), RQ_FOREVER)); }
    bool try_lock() noexcept { return try_take(this->get()) == 0; }
    bool try_lock_for(deadline until) { return try_lock_until(until); }
    bool try_lock_until(deadline until) { return was_in_time(take(this->get(), until)); }
    void unlock() { check(give(this->get())); }
};

} // namespace internal

struct mutex
    : internal::lockable<rq_mutex, rq_mutex_lock_until, rq_mutex_try_lock, rq_mutex_unlock> {
};

struct recursive_mutex
    : internal::lockable<rq_recursive_mutex, rq_recursive_mutex_lock_until,
                         rq_recursive_mutex_try_lock, rq_recursive_mutex_unlock> {
};

struct shared_mutex
    : internal::lockable<rq_rwlock, rq_rwlock_write_until, rq_rwlock_try_write, rq_rwlock_unlock> {
    void lock_shared() { check(rq_rwlock_read(get())); }
    bool try_lock_shared() noexcept { return rq_rwlock_try_read(get()) == 0; }
    bool try_lock_shared_for(deadline until) { return try_lock_shared_until(until); }
    bool try_lock_shared_until(deadline until)
    {
        return internal::was_in_time(rq_rwlock_read_until(get(), until));
    }
    void unlock_shared() { unlock(); }
};

/// A stop ends only the waits that have a deadline.
struct condition_variable : internal::in_place<rq_cond> {
    condition_variable() = default;
    ~condition_variable() { rq_cond_destroy(get()); }

    void notify_one() noexcept { rq_cond_signal(get()); }
    void notify_all() noexcept { rq_cond_broadcast(get()); }

    void wait(std::unique_lock<mutex> &lock) { check(rq_cond_wait(get(), lock.mutex()->get())); }
    template <typename Predicate>
    void wait(std::unique_lock<mutex> &lock, Predicate holds)
    {
        while (!holds())
            wait(lock);
    }

    /// Return: success if the predicate holds, and otherwise why the wait ended.
    template <typename Predicate>
    status wait_until(std::unique_lock<mutex> &lock, deadline until, Predicate holds)
    {
        for (int returned = 0; !holds();) {
            if (returned)
                return status(returned);
            returned = rq_cond_wait_until(get(), lock.mutex()->get(), until);
        }
        return status(0);
    }
    template <typename Predicate>
    status wait_for(std::unique_lock<mutex> &lock, deadline until, Predicate holds)
    {
        return wait_until(lock, until, std::move(holds));
    }
};

struct semaphore : internal::in_place<rq_sem> {
    explicit semaphore(unsigned permits = 0) { release(permits); }
    void acquire() { check(rq_sem_acquire(get())); }
    status acquire(deadline until) noexcept { return status(rq_sem_acquire_until(get(), until)); }
    bool try_acquire() noexcept { return rq_sem_try_acquire(get()) == 0; }
    void release(unsigned permits = 1) { check(rq_sem_release(get(), permits)); }
};

struct wait_group : internal::in_place<rq_wait_group> {
    void add(unsigned count = 1) { check(rq_wait_group_add(get(), count)); }
    void done() { check(rq_wait_group_done(get())); }
    void wait() { check(rq_wait_group_wait(get())); }
    status wait(deadline until) noexcept { return status(rq_wait_group_wait_until(get(), until)); }
};

} // namespace rq

#endif
