/* What FFRT's small jobs share. They need C++17. Their waits block the thread at once, so the
 * BusyWaitUS parameters are ignored. An exception that leaves a job ends the process. */
#ifndef RINGQ_FFRT_CPP_PATTERN_JOB_UTILS_H
#define RINGQ_FFRT_CPP_PATTERN_JOB_UTILS_H

#include <ffrt/cpp/task.h>

#include <atomic>
#include <condition_variable>
#include <cstdlib>
#include <deque>
#include <optional>
#include <unistd.h>

namespace ffrt
{
namespace ringq_detail
{

/* A setting that may be changed while workers read it. It orders nothing. */
template <class T>
class setting
{
public:
    setting(T value) noexcept : value_(value) {}
    setting(const setting &other) noexcept : value_(other) {}
    setting &operator=(const setting &other) noexcept /* NOLINT(cert-oop54-cpp): it owns nothing */
    {
        value_.store(other, std::memory_order_relaxed);
        return *this;
    }
    operator T() const noexcept { return value_.load(std::memory_order_relaxed); }

private:
    std::atomic<T> value_;
};

template <class Attr>
class job_attr
{
public:
    int qos() const { return qos_; }
    Attr &qos(int level) { return set(qos_, level); }
    uint64_t threshold() const { return threshold_; }
    Attr &threshold(uint64_t jobs) { return set(threshold_, jobs); }
    uint64_t busy() const { return busy_; }
    Attr &busy(uint64_t time_us) { return set(busy_, time_us); }

protected:
    template <class T>
    Attr &set(setting<T> &field, T value)
    {
        field = value;
        return static_cast<Attr &>(*this);
    }

private:
    setting<int> qos_ = ffrt_qos_user_initiated;
    setting<uint64_t> threshold_ = 0, busy_ = 100;
};

template <class T>
struct counted_ptr : std::shared_ptr<T> {
    using std::shared_ptr<T>::shared_ptr;
    operator void *() const noexcept { return this->get(); }
};

inline uint64_t power_of_two_for(uint64_t depth) noexcept
{
    uint64_t power = 1;
    while (power < depth && power < UINT64_C(1) << 63)
        power *= 2;
    return power;
}

using job_lock = std::unique_lock<std::mutex>;

/* How long a last worker waits for more jobs. A day is as good as longer, and cannot overflow. */
inline std::chrono::microseconds lingering(uint64_t busy_us) noexcept
{
    constexpr uint64_t day_us = UINT64_C(86400000000);
    return std::chrono::microseconds(busy_us < day_us ? busy_us : day_us);
}

template <class F>
void call_unlocked(job_lock &lock, F &&job) noexcept /* NOLINT(bugprone-exception-escape) */
{
    lock.unlock();
    job();
    lock.lock();
}

} // namespace ringq_detail

/* FFRT's own classes of these names have other layouts, so these have other symbols. */
inline namespace ringq_jobs
{

/** A job that runs exactly once, and its result. Copies share both. */
template <class R>
struct job_promise {
    job_promise() = default;

    template <class F>
    job_promise(std::in_place_t /* tag */, F &&job)
        : state_(std::make_shared<state_with<std::decay_t<F>>>(std::in_place, std::forward<F>(job)))
    {
    }

    bool is_ready() const { return state_->is_ready; }

    /** Run the job here. Return: false if it has been started already. */
    bool try_execute() noexcept /* NOLINT(bugprone-exception-escape) */
    {
        if (state_->has_started.exchange(true))
            return false;
        state_->run();
        ringq_detail::job_lock lock(state_->mutex);
        state_->is_ready = true; /* pairs with is_ready(), and publishes the value */
        state_->became_ready.notify_all();
        return true;
    }

    /** With @p TryRun, run the job here if it has not started. Until it is ready, call @p on_wait
     * for as long as that gives true, and then wait. Return: a reference to the result, if any. */
    template <bool TryRun = true, uint64_t BusyWaitUS = 100>
    decltype(auto) get(const std::function<bool()> &on_wait = nullptr)
    {
        if (TryRun)
            try_execute();
        while (on_wait && !is_ready() && on_wait()) {
        }
        ringq_detail::job_lock lock(state_->mutex);
        state_->became_ready.wait(lock, [this] { return is_ready(); });
        if constexpr (!std::is_void_v<R>)
            return *state_->value;
    }

private:
    struct state {
        virtual ~state() = default;
        virtual void run() = 0;
        std::atomic<bool> has_started{false}, is_ready{false};
        std::mutex mutex;
        std::condition_variable became_ready;
        std::optional<std::conditional_t<std::is_void_v<R>, bool, R>> value;
    };

    template <class F>
    struct state_with final : state {
        template <class G>
        state_with(std::in_place_t /* tag */, G &&given) : job(std::forward<G>(given))
        {
        }
        void run() override
        {
            if constexpr (std::is_void_v<R>)
                job();
            else
                this->value.emplace(job());
        }
        F job;
    };

    std::shared_ptr<state> state_;
};

} // namespace ringq_jobs
} // namespace ffrt

#endif
