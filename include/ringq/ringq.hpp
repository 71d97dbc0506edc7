// ringq for C++17: lambdas, owners, std::chrono times and exceptions over the C calls.
//
// Each member does what the C call of its name does, and options are the C structs. A mistake, a
// refused task or a lack of resources throws rq::error. A wait that a deadline, a stop or a close
// can end returns an rq::status or an rq::result<T> instead. get() gives an owner's C handle.
#ifndef RINGQ_RINGQ_HPP
#define RINGQ_RINGQ_HPP

#include <ringq/ringq.h>

#include <ringq/cpp/base.hpp>
#include <ringq/cpp/channel.hpp>
#include <ringq/cpp/future.hpp>
#include <ringq/cpp/queue.hpp>
#include <ringq/cpp/scope.hpp>
#include <ringq/cpp/select.hpp>
#include <ringq/cpp/spawn.hpp>
#include <ringq/cpp/sync.hpp>
#include <ringq/cpp/timer.hpp>

#endif
