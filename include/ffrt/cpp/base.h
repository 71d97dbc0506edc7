/* What FFRT's C++ headers share. Nothing in ffrt::ringq_detail is for programs to use.
 *
 * One program may hold objects built with these headers and with FFRT's, and the linker keeps
 * either copy of an inline member. So every class has FFRT's members, at the same offsets and with
 * the same meaning. */
#ifndef RINGQ_FFRT_CPP_BASE_H
#define RINGQ_FFRT_CPP_BASE_H

#include <ffrt/type_def.h>

/* Programs written for FFRT count on getting all of these, and on not getting <queue>. */
#include <chrono>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

namespace ffrt
{
namespace ringq_detail
{

/* It holds any duration, and any 64-bit count of nanoseconds exactly. */
using wide_ns = std::chrono::duration<long double, std::nano>;

/* @p time in whole units, rounded up so that no wait is short, and kept within uint64_t. */
template <class Unit>
uint64_t count_of(wide_ns time) noexcept
{
    long double units = std::chrono::duration<long double, Unit>(time).count();
    if (!(units > 0))
        return 0;
    if (units >= static_cast<long double>(UINT64_MAX))
        return UINT64_MAX;
    auto whole = static_cast<uint64_t>(units);
    return static_cast<long double>(whole) < units ? whole + 1 : whole;
}

template <class Clock, class Duration>
wide_ns time_until(const std::chrono::time_point<Clock, Duration> &time)
{
    return wide_ns(time.time_since_epoch()) - wide_ns(Clock::now().time_since_epoch());
}

} // namespace ringq_detail
} // namespace ffrt

#endif
