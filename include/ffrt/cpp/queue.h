/* FFRT's queues, in C++. <ffrt/queue.h> has the rules of each call. */
#ifndef RINGQ_FFRT_CPP_QUEUE_H
#define RINGQ_FFRT_CPP_QUEUE_H

#include <ffrt/cpp/task.h>
#include <ffrt/queue.h>

namespace ffrt
{

enum queue_type {
    queue_serial = ffrt_queue_serial,
    queue_concurrent = ffrt_queue_concurrent,
    queue_max = ffrt_queue_max,
};

class queue_attr : public ffrt_queue_attr_t
{
public:
    queue_attr() { ffrt_queue_attr_init(this); }
    ~queue_attr() { ffrt_queue_attr_destroy(this); }
    queue_attr(const queue_attr &) = delete;
    queue_attr &operator=(const queue_attr &) = delete;

    ffrt::qos qos() const { return ffrt_queue_attr_get_qos(this); }
    queue_attr &qos(ffrt::qos level)
    {
        ffrt_queue_attr_set_qos(this, level);
        return *this;
    }

    uint64_t timeout() const { return ffrt_queue_attr_get_timeout(this); }
    queue_attr &timeout(uint64_t timeout_us)
    {
        ffrt_queue_attr_set_timeout(this, timeout_us);
        return *this;
    }

    int max_concurrency() const { return ffrt_queue_attr_get_max_concurrency(this); }
    queue_attr &max_concurrency(int tasks)
    {
        ffrt_queue_attr_set_max_concurrency(this, tasks);
        return *this;
    }

    bool thread_mode() const { return ffrt_queue_attr_get_thread_mode(this); }
    queue_attr &thread_mode(bool keeps_thread)
    {
        ffrt_queue_attr_set_thread_mode(this, keeps_thread);
        return *this;
    }

    ffrt_function_header_t *callback() const { return ffrt_queue_attr_get_callback(this); }
    queue_attr &callback(const std::function<void()> &on_timeout)
    {
        ffrt_queue_attr_set_callback(this, create_function_wrapper(on_timeout));
        return *this;
    }
};

/**
 * The submits take any callable, move-only ones too, and make no std::function of it. A task that
 * is submitted without an attribute has no name, which is the fastest way.
 */
class queue
{
public:
    queue(const char *name, const queue_attr &attr = {}) : queue(queue_serial, name, attr) {}
    queue(queue_type type, const char *name, const queue_attr &attr = {})
        : queue_(ffrt_queue_create(static_cast<ffrt_queue_type_t>(type), name, &attr))
    {
    }
    /** Cancels the waiting tasks, and waits for the started ones. */
    ~queue()
    {
        if (destroy_)
            destroy_(queue_);
    }
    queue(const queue &) = delete;
    queue &operator=(const queue &) = delete;

    template <class F = ringq_detail::any_task>
    void submit(F &&task)
    {
        post(std::forward<F>(task), nullptr, ringq_detail::fits_word<F>());
    }
    template <class F = ringq_detail::any_task>
    void submit(F &&task, const task_attr &attr)
    {
        post(std::forward<F>(task), &attr, ringq_detail::fits_word<F>());
    }

    template <class F = ringq_detail::any_task>
    task_handle submit_h(F &&task)
    {
        return post_h(std::forward<F>(task), nullptr, ringq_detail::fits_word<F>());
    }
    template <class F = ringq_detail::any_task>
    task_handle submit_h(F &&task, const task_attr &attr)
    {
        return post_h(std::forward<F>(task), &attr, ringq_detail::fits_word<F>());
    }

    template <class F = ringq_detail::any_task>
    void submit_head(F &&task, const task_attr &attr = {})
    {
        ffrt_queue_submit_head(queue_, ringq_detail::store(std::forward<F>(task)), &attr);
    }

    template <class F = ringq_detail::any_task>
    task_handle submit_head_h(F &&task, const task_attr &attr = {})
    {
        return ffrt_queue_submit_head_h(queue_, ringq_detail::store(std::forward<F>(task)), &attr);
    }

    /** Call @p task @p count times, and wait; see ffrt_ringq_queue_apply(). */
    void submit_apply(uint32_t count, const std::function<void()> &task, const task_attr &attr = {})
    {
        auto call = [&task] { task(); };
        ffrt_ringq_queue_apply(queue_, count, ringq_detail::call_word<decltype(call)>,
                               ringq_detail::to_word(call), &attr);
    }

    int cancel(const task_handle &handle) { return ffrt_queue_cancel(handle); }
    void wait(const task_handle &handle) { ffrt_queue_wait(handle); }
    uint64_t get_task_cnt() { return ffrt_queue_get_task_cnt(queue_); }

    /** Always null, as in FFRT on Linux. */
    static queue *get_main_queue() { return nullptr; }

private:
    template <class F>
    using fits_closure = ringq_detail::fits_in<F, ffrt_ringq_closure_t>;

    template <class F, class T = ringq_detail::kept_t<F>>
    void post(F &&task, const task_attr *attr, std::true_type /* fits a word */)
    {
        ffrt_queue_submit_f(queue_, ringq_detail::call_word<T>, ringq_detail::to_word<T>(task),
                            attr);
    }
    template <class F>
    void post(F &&task, const task_attr *attr, std::false_type /* fits a word */)
    {
        post_wide(std::forward<F>(task), attr, nullptr, fits_closure<F>());
    }

    template <class F, class T = ringq_detail::kept_t<F>>
    task_handle post_h(F &&task, const task_attr *attr, std::true_type /* fits a word */)
    {
        return ffrt_queue_submit_h_f(queue_, ringq_detail::call_word<T>,
                                     ringq_detail::to_word<T>(task), attr);
    }
    template <class F>
    task_handle post_h(F &&task, const task_attr *attr, std::false_type /* fits a word */)
    {
        ffrt_task_handle_t handle = nullptr;
        post_wide(std::forward<F>(task), attr, &handle, fits_closure<F>());
        return handle;
    }

    template <class F, class T = ringq_detail::kept_t<F>>
    void post_wide(F &&task, const task_attr *attr, ffrt_task_handle_t *handle,
                   std::true_type /* fits a closure */)
    {
        auto closure = ringq_detail::to_bytes<ffrt_ringq_closure_t, T>(task);
        if (ffrt_ringq_queue_submit_closure(queue_, ringq_detail::call_bytes<T>, &closure, attr,
                                            handle))
            ringq_detail::throw_bad_alloc();
    }
    template <class F>
    void post_wide(F &&task, const task_attr *attr, ffrt_task_handle_t *handle,
                   std::false_type /* fits a closure */)
    {
        ffrt_function_header_t *stored = ringq_detail::store(std::forward<F>(task));
        if (handle)
            *handle = ffrt_queue_submit_h(queue_, stored, attr);
        else
            ffrt_queue_submit(queue_, stored, attr);
    }

    ffrt_queue_t queue_;
    void (*destroy_)(ffrt_queue_t) = ffrt_queue_destroy;
};

} // namespace ffrt

#endif
