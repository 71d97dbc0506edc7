/* FFRT's task attributes and handles, in C++. <ffrt/task.h> has the rules of each property. */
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
