/* FFRT's job_ring: small jobs that run one at a time, in order, on one general task. */
#ifndef RINGQ_FFRT_CPP_PATTERN_JOB_RING_H
#define RINGQ_FFRT_CPP_PATTERN_JOB_RING_H

#include <ffrt/cpp/pattern/job_utils.h>

namespace ffrt
{
inline namespace ringq_jobs
{

/** The worker starts when over `threshold` jobs are unfinished. It waits `busy` µs for more. */
struct job_ring_attr : ringq_detail::job_attr<job_ring_attr> {
};

template <bool MultiProducer = true>
struct job_ring : std::enable_shared_from_this<job_ring<MultiProducer>> {
    using ptr = ringq_detail::counted_ptr<job_ring>;

    /** It holds @p depth jobs, rounded up to a power of two; one less without @p MultiProducer. */
    static ptr make(const job_ring_attr &attr = {}, uint64_t depth = 1024)
    {
        return ptr(new job_ring(attr, depth));
    }

    job_ring_attr &attr() { return attr_; }
    uint64_t &commit_times_for_profiling() { return starts_; }

    /** Blocking: while the ring is full. A full ring starts its worker. */
    void submit(std::function<void()> &&job)
    {
        lock_type lock(mutex_);
        while (jobs_.size() >= capacity_)
            await_progress(lock);
        add(lock, std::move(job));
    }

    bool try_submit(std::function<void()> &&job)
    {
        lock_type lock(mutex_);
        bool has_room = jobs_.size() < capacity_;
        if (has_room)
            add(lock, std::move(job));
        return has_room;
    }

    void flush()
    {
        lock_type lock(mutex_);
        start_worker(lock);
    }

    /** Wait until no job is unfinished. With @p HelpWorker, run them here if no worker does. */
    template <bool HelpWorker = true, uint64_t BusyWaitUS = 100>
    void wait()
    {
        lock_type lock(mutex_);
        while (!jobs_.empty()) {
            if (HelpWorker && !is_served_) {
                is_served_ = true;
                serve(lock, 0);
            } else {
                await_progress(lock);
            }
        }
    }

private:
    using lock_type = ringq_detail::job_lock;

    job_ring(const job_ring_attr &attr, uint64_t depth)
        : attr_(attr),
          capacity_(ringq_detail::power_of_two_for(depth) - (!MultiProducer && depth > 1))
    {
    }

    void add(lock_type &lock, std::function<void()> &&job)
    {
        jobs_.push_back(std::move(job));
        has_jobs_.notify_one();
        if (jobs_.size() > attr_.threshold())
            start_worker(lock);
    }

    /* Return: whether it has started one, and so has let go of the lock for a while. */
    bool start_worker(lock_type &lock)
    {
        if (is_served_ || jobs_.empty())
            return false;
        is_served_ = true;
        starts_++;
        auto work = [self = this->shared_from_this()] {
            lock_type held(self->mutex_);
            self->serve(held, self->attr_.busy());
        };
        ringq_detail::call_unlocked(
            lock, [&] { ffrt::submit(std::move(work), task_attr("job_ring").qos(attr_.qos())); });
        return true;
    }

    void await_progress(lock_type &lock)
    {
        if (!start_worker(lock))
            progressed_.wait(lock);
    }

    /* A job stays in the ring until it has run. */
    void serve(lock_type &lock, uint64_t busy_us)
    {
        auto has_job = [this] { return !jobs_.empty(); };
        while (has_job() || has_jobs_.wait_for(lock, ringq_detail::lingering(busy_us), has_job)) {
            std::function<void()> &job = jobs_.front();
            ringq_detail::call_unlocked(lock, [&job] { std::exchange(job, nullptr)(); });
            jobs_.pop_front();
            progressed_.notify_all();
        }
        is_served_ = false;
    }

    job_ring_attr attr_;
    const uint64_t capacity_;
    std::mutex mutex_; /* guards the rest */
    std::condition_variable has_jobs_, progressed_;
    std::deque<std::function<void()>> jobs_;
    bool is_served_ = false;
    uint64_t starts_ = 0;
};

} // namespace ringq_jobs
} // namespace ffrt

#endif
