/* FFRT's sleep and yield, in C++. A time that has passed returns at once. */
#ifndef RINGQ_FFRT_CPP_SLEEP_H
#define RINGQ_FFRT_CPP_SLEEP_H

#include <ffrt/cpp/base.h>
#include <ffrt/sleep.h>

namespace ffrt
{
namespace this_task
{

inline void yield()
{
    ffrt_yield();
}

template <class Rep, class Period>
void sleep_for(const std::chrono::duration<Rep, Period> &time)
{
    ffrt_usleep(ringq_detail::count_of<std::micro>(time));
}

/** It returns only once @p time has come on its own clock. */
template <class Clock, class Duration>
void sleep_until(const std::chrono::time_point<Clock, Duration> &time)
{
    for (ringq_detail::wide_ns left; (left = ringq_detail::time_until(time)).count() > 0;)
        sleep_for(left);
}

} // namespace this_task
} // namespace ffrt

#endif
