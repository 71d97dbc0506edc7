/* FFRT's job_partner: general tasks that run small jobs for one master thread, in no order. */
#ifndef RINGQ_FFRT_CPP_PATTERN_JOB_PARTNER_H
#define RINGQ_FFRT_CPP_PATTERN_JOB_PARTNER_H

#include <ffrt/cpp/pattern/job_utils.h>
#include <ffrt/ffrt_ipc.h>
#include <ffrt/fiber.h>

#include <sys/syscall.h>

namespace ffrt
{
inline namespace ringq_jobs
{

/** A worker is added, up to `max_parallelism`, when the waiting jobs exceed workers * `ratio` +
 * `threshold`. The last one waits `busy` µs for more. */
struct job_partner_attr : ringq_detail::job_attr<job_partner_attr> {
    uint64_t max_parallelism() const { return max_parallelism_; }
    job_partner_attr &max_parallelism(uint64_t workers) { return set(max_parallelism_, workers); }
    uint64_t ratio() const { return ratio_; }
    job_partner_attr &ratio(uint64_t jobs) { return set(ratio_, jobs); }

private:
    ringq_detail::setting<uint64_t> max_parallelism_ = 2, ratio_ = 20;
};

template <uint64_t UsageId = 0>
struct job_partner : std::enable_shared_from_this<job_partner<UsageId>> {
    using ptr = ringq_detail::counted_ptr<job_partner>;

    job_partner(const job_partner &) = delete;
    job_partner &operator=(const job_partner &) = delete;

    __attribute__((noinline)) static ptr &get_partner_of_this_thread()
    {
        thread_local ptr partner(new job_partner(this_thread()));
        return partner;
    }
    static ptr &get_main_partner()
    {
        static ptr partner(new job_partner(getpid()));
        return partner;
    }
    static ptr &get_partner_of_this_thread(const job_partner_attr &attr)
    {
        return with(get_partner_of_this_thread(), attr);
    }
    static ptr &get_main_partner(const job_partner_attr &attr)
    {
        return with(get_main_partner(), attr);
    }

    job_partner_attr &attr() { return attr_; }
    bool this_thread_is_master() const { return this_thread() == master_; }

    /** Without @p Boost it adds only the first worker. While the queue is full, it runs jobs. */
    template <bool Boost = true>
    void submit(std::function<void()> &&job)
    {
        add({std::move(job), nullptr}, Boost);
    }

    /**
     * The same for a job that runs on @p stack, and so can call submit_to_master(). @p on_done gets
     * @p stack once the job has ended. Return: 0, or 1 if @p stack is NULL or under 1 KiB.
     */
    template <bool Boost = true>
    int submit(std::function<void()> &&job, void *stack, size_t size,
               void (*on_done)(void *) = nullptr)
    {
        auto made = std::make_unique<suspendable>(suspendable{nullptr, this, stack, on_done});
        if (size < 1024 || ffrt_fiber_init(&made->own, begin, made.get(), stack, size))
            return 1;
        made->body = std::move(job);
        add({nullptr, std::move(made)}, Boost);
        return 0;
    }

    template <bool Boost = true, class F>
    auto submit_p(F &&job)
    {
        job_promise<std::decay_t<std::invoke_result_t<std::decay_t<F> &>>> promise(
            std::in_place, std::forward<F>(job));
        submit<Boost>([promise]() mutable { promise.try_execute(); });
        return promise;
    }

    /** In a suspendable job: have the master call @p request in wait(). Elsewhere: call it. */
    template <bool AllowRunOnCallerStack = false>
    static void submit_to_master(const std::function<void()> &request)
    {
        suspendable *job = current();
        if (!job || (AllowRunOnCallerStack && job->partner->this_thread_is_master()))
            return request();
        job->request = &request;
        ffrt_fiber_switch(&job->own, &job->resumer);
    }

    /** Wait until no job is unfinished, and with @p HelpPartner run some. Return: 0 on the master.
     */
    template <bool HelpPartner = true, uint64_t BusyWaitUS = 100>
    int wait()
    {
        bool is_master = this_thread_is_master();
        lock_type lock(mutex_);
        while (unfinished_)
            if (!(is_master && serve_request(lock)) &&
                !(HelpPartner ? run_one(lock) : start_first_worker(lock)))
                changed_.wait(lock);
        return !is_master;
    }

    void flush()
    {
        lock_type lock(mutex_);
        start_first_worker(lock);
    }

    /** Run one waiting job here; or with `false`, one request to the master. */
    template <bool StealPartnerJob = true>
    bool try_steal_one_job()
    {
        lock_type lock(mutex_);
        return StealPartnerJob ? run_one(lock) : this_thread_is_master() && serve_request(lock);
    }

    /** A request to the master takes no room, since its job is suspended. */
    void reset_queue(uint64_t partner_depth = 1024, uint64_t /* master_depth */ = 1024)
    {
        lock_type lock(mutex_);
        capacity_ = ringq_detail::power_of_two_for(partner_depth);
    }

private:
    using lock_type = ringq_detail::job_lock;

    struct suspendable {
        std::function<void()> body;
        job_partner *partner;
        void *stack;
        void (*on_done)(void *);
        const std::function<void()> *request = nullptr;
        ffrt_fiber_t own{}, resumer{};
    };

    /* One of the two. */
    struct any_job {
        std::function<void()> plain;
        std::unique_ptr<suspendable> stacked;
    };

    explicit job_partner(long master) : master_(master) {}

    static long this_thread() { return syscall(SYS_gettid); }

    static ptr &with(ptr &partner, const job_partner_attr &attr)
    {
        partner->attr_ = attr;
        return partner;
    }

    /* Out of line and opaque, since a job may come back on another thread. */
    __attribute__((noinline)) static suspendable *&current()
    {
        thread_local suspendable *job;
        __asm__ __volatile__("");
        return job;
    }

    /* Its return switches to the resumer. */
    static void begin(void *job) noexcept /* NOLINT(bugprone-exception-escape) */
    {
        static_cast<suspendable *>(job)->body();
    }

    /* What is left of @job afterwards has a request for the master. */
    static void run(any_job &job)
    {
        if (!job.stacked)
            return std::exchange(job.plain, nullptr)();
        ffrt_this_task_set_legacy_mode(true); /* so that current() holds across the job's waits */
        suspendable *outer = std::exchange(current(), job.stacked.get());
        ffrt_fiber_switch(&job.stacked->resumer, &job.stacked->own);
        current() = outer;
        ffrt_this_task_set_legacy_mode(false);
        if (job.stacked->request)
            return;
        std::unique_ptr<suspendable> ended = std::move(job.stacked);
        ended->body = nullptr;
        if (ended->on_done)
            ended->on_done(ended->stack);
    }

    bool run_one(lock_type &lock)
    {
        if (jobs_.empty())
            return false;
        any_job job = std::move(jobs_.front());
        jobs_.pop_front();
        ringq_detail::call_unlocked(lock, [&job] { run(job); });
        if (job.stacked)
            for_master_.push_back(std::move(job));
        else if (--unfinished_)
            return true;
        changed_.notify_all();
        return true;
    }

    bool serve_request(lock_type &lock)
    {
        if (for_master_.empty())
            return false;
        any_job job = std::move(for_master_.front());
        for_master_.pop_front();
        ringq_detail::call_unlocked(lock, *std::exchange(job.stacked->request, nullptr));
        enqueue(lock, std::move(job), true);
        return true;
    }

    void add(any_job &&job, bool boosts)
    {
        lock_type lock(mutex_);
        while (jobs_.size() >= capacity_)
            run_one(lock);
        unfinished_++;
        enqueue(lock, std::move(job), boosts);
    }

    void enqueue(lock_type &lock, any_job &&job, bool boosts)
    {
        jobs_.push_back(std::move(job));
        changed_.notify_all();
        uint64_t threshold = attr_.threshold(), excess = jobs_.size() - threshold;
        if (jobs_.size() > threshold && workers_ < attr_.max_parallelism() &&
            (!workers_ || (boosts && (excess - 1) / workers_ >= attr_.ratio())))
            start_worker(lock);
    }

    bool start_first_worker(lock_type &lock)
    {
        bool is_needed = !workers_ && !jobs_.empty();
        if (is_needed)
            start_worker(lock);
        return is_needed;
    }

    void start_worker(lock_type &lock)
    {
        workers_++;
        ringq_detail::call_unlocked(lock, [this] {
            ffrt::submit([self = this->shared_from_this()] { self->work(); },
                         task_attr("job_partner").qos(attr_.qos()));
        });
    }

    void work()
    {
        lock_type lock(mutex_);
        auto has_job = [this] { return !jobs_.empty(); };
        while (run_one(lock) ||
               (workers_ == 1 &&
                changed_.wait_for(lock, ringq_detail::lingering(attr_.busy()), has_job))) {
        }
        workers_--;
    }

    job_partner_attr attr_;
    const long master_;
    std::mutex mutex_; /* guards the rest */
    std::condition_variable changed_;
    std::deque<any_job> jobs_, for_master_;
    uint64_t capacity_ = 1024, unfinished_ = 0, workers_ = 0;
};

} // namespace ringq_jobs
} // namespace ffrt

#endif
