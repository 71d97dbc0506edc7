/* FFRT's general tasks, attributes and handles, in C++. <ffrt/task.h> has the rules. */
#ifndef RINGQ_FFRT_CPP_TASK_H
#define RINGQ_FFRT_CPP_TASK_H

#include <ffrt/cpp/function.h>
#include <ffrt/task.h>

namespace ffrt
{

class task_attr : public ffrt_task_attr_t
{
public:
    /** By default the task is named for the calling function. */
    task_attr(const char *task_name = __builtin_FUNCTION())
    {
        ffrt_task_attr_init(this);
        ffrt_task_attr_set_name(this, task_name);
    }
    ~task_attr() { ffrt_task_attr_destroy(this); }
    task_attr(const task_attr &) = delete;
    task_attr &operator=(const task_attr &) = delete;

    const char *name() const { return ffrt_task_attr_get_name(this); }
    task_attr &name(const char *task_name)
    {
        ffrt_task_attr_set_name(this, task_name);
        return *this;
    }

    ffrt::qos qos() const { return ffrt_task_attr_get_qos(this); }
    task_attr &qos(ffrt::qos level)
    {
        ffrt_task_attr_set_qos(this, level);
        return *this;
    }

    uint64_t delay() const { return ffrt_task_attr_get_delay(this); }
    task_attr &delay(uint64_t delay_us)
    {
        ffrt_task_attr_set_delay(this, delay_us);
        return *this;
    }

    ffrt_queue_priority_t priority() const { return ffrt_task_attr_get_queue_priority(this); }
    task_attr &priority(ffrt_queue_priority_t rank)
    {
        ffrt_task_attr_set_queue_priority(this, rank);
        return *this;
    }

    uint64_t stack_size() const { return ffrt_task_attr_get_stack_size(this); }
    task_attr &stack_size(uint64_t bytes)
    {
        ffrt_task_attr_set_stack_size(this, bytes);
        return *this;
    }

    uint64_t timeout() const { return ffrt_task_attr_get_timeout(this); }
    task_attr &timeout(uint64_t timeout_us)
    {
        ffrt_task_attr_set_timeout(this, timeout_us);
        return *this;
    }

    ffrt_function_header_t *timeout_callback() const
    {
        return ffrt_task_attr_get_timeout_callback(this);
    }
    task_attr &timeout_callback(const std::function<void()> &callback)
    {
        ffrt_task_attr_set_timeout_callback(this, create_function_wrapper(callback));
        return *this;
    }
};

/** One reference to a task, or null. Dropping it neither cancels nor waits. */
class task_handle
{
public:
    task_handle() noexcept = default;
    /** Takes over the caller's reference. */
    task_handle(ffrt_task_handle_t handle) noexcept : handle_(handle) {}
    task_handle(const task_handle &other) noexcept : handle_(other.handle_)
    {
        ffrt_task_handle_inc_ref(handle_);
    }
    task_handle(task_handle &&other) noexcept : handle_(std::exchange(other.handle_, nullptr)) {}
    ~task_handle()
    {
        if (handle_)
            ffrt_task_handle_destroy(handle_);
    }

    task_handle &operator=(task_handle other) noexcept
    {
        std::swap(handle_, other.handle_);
        return *this;
    }

    uint64_t get_id() const noexcept { return ffrt_task_handle_get_id(handle_); }
    operator void *() const noexcept { return handle_; }

private:
    ffrt_task_handle_t handle_ = nullptr;
};

/** A key, or a task to which it holds a reference. */
struct dependence : ffrt_dependence_t {
    dependence(const void *key) noexcept : ffrt_dependence_t{ffrt_dependence_data, key} {}
    dependence(const task_handle &task) noexcept
        : ffrt_dependence_t{ffrt_dependence_task, static_cast<void *>(task)}
    {
        retain();
    }
    dependence(const dependence &other) noexcept : ffrt_dependence_t(other) { retain(); }
    dependence(dependence &&other) noexcept : ffrt_dependence_t(other) { other.ptr = nullptr; }
    ~dependence()
    {
        if (type == ffrt_dependence_task)
            ffrt_task_handle_destroy(const_cast<void *>(ptr));
    }

    dependence &operator=(dependence other) noexcept
    {
        std::swap(type, other.type);
        std::swap(ptr, other.ptr);
        return *this;
    }

private:
    void retain() const noexcept
    {
        /* NOLINTNEXTLINE(clang-analyzer-core.*): it overlooks a base that is set with braces */
        if (type == ffrt_dependence_task)
            ffrt_task_handle_inc_ref(const_cast<void *>(ptr));
    }
};

namespace ringq_detail
{

using listed = std::initializer_list<dependence>;
using gathered = std::vector<dependence>;

static_assert(sizeof(dependence) == sizeof(ffrt_dependence_t), "C takes an array of them");

struct deps : ffrt_deps_t {
    deps() noexcept : ffrt_deps_t{0, nullptr} {}
    deps(listed list) noexcept : ffrt_deps_t{static_cast<uint32_t>(list.size()), list.begin()} {}
    deps(const gathered &list) noexcept
        : ffrt_deps_t{static_cast<uint32_t>(list.size()), list.data()}
    {
    }
};

template <class F, class T = kept_t<F>>
void spawn(F &&task, const deps &in, const deps &out, const task_attr *attr,
           std::true_type /* fits a word */)
{
    ffrt_submit_f(call_word<T>, to_word<T>(task), &in, &out, attr);
}

template <class F>
void spawn(F &&task, const deps &in, const deps &out, const task_attr *attr,
           std::false_type /* fits a word */)
{
    ffrt_submit_base(ringq_detail::store(std::forward<F>(task)), &in, &out, attr);
}

template <class F, class T = kept_t<F>>
task_handle spawn_h(F &&task, const deps &in, const deps &out, const task_attr *attr,
                    std::true_type /* fits a word */)
{
    return ffrt_submit_h_f(call_word<T>, to_word<T>(task), &in, &out, attr);
}

template <class F>
task_handle spawn_h(F &&task, const deps &in, const deps &out, const task_attr *attr,
                    std::false_type /* fits a word */)
{
    return ffrt_submit_h_base(ringq_detail::store(std::forward<F>(task)), &in, &out, attr);
}

} // namespace ringq_detail

/* The submits take any callable, move-only ones too, and make no std::function of it. A task that
 * is submitted without an attribute has no name, which is the fastest way. */

template <class F = ringq_detail::any_task>
void submit(F &&task, ringq_detail::listed in = {}, ringq_detail::listed out = {})
{
    ringq_detail::spawn(std::forward<F>(task), in, out, nullptr, ringq_detail::fits_word<F>());
}

template <class F = ringq_detail::any_task>
void submit(F &&task, const ringq_detail::gathered &in, const ringq_detail::gathered &out = {})
{
    ringq_detail::spawn(std::forward<F>(task), in, out, nullptr, ringq_detail::fits_word<F>());
}

template <class F = ringq_detail::any_task>
void submit(F &&task, const task_attr &attr)
{
    ringq_detail::spawn(std::forward<F>(task), {}, {}, &attr, ringq_detail::fits_word<F>());
}

template <class F = ringq_detail::any_task>
void submit(F &&task, ringq_detail::listed in, const task_attr &attr)
{
    ringq_detail::spawn(std::forward<F>(task), in, {}, &attr, ringq_detail::fits_word<F>());
}

template <class F = ringq_detail::any_task>
void submit(F &&task, const ringq_detail::gathered &in, const task_attr &attr)
{
    ringq_detail::spawn(std::forward<F>(task), in, {}, &attr, ringq_detail::fits_word<F>());
}

template <class F = ringq_detail::any_task>
void submit(F &&task, ringq_detail::listed in, ringq_detail::listed out, const task_attr &attr)
{
    ringq_detail::spawn(std::forward<F>(task), in, out, &attr, ringq_detail::fits_word<F>());
}

template <class F = ringq_detail::any_task>
void submit(F &&task, const ringq_detail::gathered &in, const ringq_detail::gathered &out,
            const task_attr &attr)
{
    ringq_detail::spawn(std::forward<F>(task), in, out, &attr, ringq_detail::fits_word<F>());
}

template <class F = ringq_detail::any_task>
task_handle submit_h(F &&task, ringq_detail::listed in = {}, ringq_detail::listed out = {})
{
    return ringq_detail::spawn_h(std::forward<F>(task), in, out, nullptr,
                                 ringq_detail::fits_word<F>());
}

template <class F = ringq_detail::any_task>
task_handle submit_h(F &&task, const ringq_detail::gathered &in,
                     const ringq_detail::gathered &out = {})
{
    return ringq_detail::spawn_h(std::forward<F>(task), in, out, nullptr,
                                 ringq_detail::fits_word<F>());
}

template <class F = ringq_detail::any_task>
task_handle submit_h(F &&task, const task_attr &attr)
{
    return ringq_detail::spawn_h(std::forward<F>(task), {}, {}, &attr,
                                 ringq_detail::fits_word<F>());
}

template <class F = ringq_detail::any_task>
task_handle submit_h(F &&task, ringq_detail::listed in, const task_attr &attr)
{
    return ringq_detail::spawn_h(std::forward<F>(task), in, {}, &attr,
                                 ringq_detail::fits_word<F>());
}

template <class F = ringq_detail::any_task>
task_handle submit_h(F &&task, const ringq_detail::gathered &in, const task_attr &attr)
{
    return ringq_detail::spawn_h(std::forward<F>(task), in, {}, &attr,
                                 ringq_detail::fits_word<F>());
}

template <class F = ringq_detail::any_task>
task_handle submit_h(F &&task, ringq_detail::listed in, ringq_detail::listed out,
                     const task_attr &attr)
{
    return ringq_detail::spawn_h(std::forward<F>(task), in, out, &attr,
                                 ringq_detail::fits_word<F>());
}

template <class F = ringq_detail::any_task>
task_handle submit_h(F &&task, const ringq_detail::gathered &in, const ringq_detail::gathered &out,
                     const task_attr &attr)
{
    return ringq_detail::spawn_h(std::forward<F>(task), in, out, &attr,
                                 ringq_detail::fits_word<F>());
}

inline void wait()
{
    ffrt_wait();
}

inline void wait(ringq_detail::listed list)
{
    ringq_detail::deps deps(list);
    ffrt_wait_deps(&deps);
}

inline void wait(const ringq_detail::gathered &list)
{
    ringq_detail::deps deps(list);
    ffrt_wait_deps(&deps);
}

inline ffrt_error_t set_worker_stack_size(qos level, size_t bytes)
{
    return ffrt_set_worker_stack_size(level, bytes);
}

namespace this_task
{

inline uint64_t get_id()
{
    return ffrt_this_task_get_id();
}

inline int update_qos(qos level)
{
    return ffrt_this_task_update_qos(level);
}

} // namespace this_task
} // namespace ffrt

#endif
