/* ringq: task queues whose priorities the kernel enforces. This header gives the whole API.
 *
 * In an options struct, zero or NULL is the default; a NULL struct is all defaults. The struct and
 * its strings are copied. Its size goes to the library through an inline wrapper, so that it can
 * grow; bindings call the *_sized function themselves.
 *
 * Times are nanoseconds, and fields and parameters that hold one end in _ns. A deadline is an
 * absolute CLOCK_MONOTONIC time, and the last parameter of every wait. In sync.h, and for a sleep,
 * the form that takes one ends in _until.
 *
 * Names are rq_THING_VERB. A call that reads a property has no verb, as in rq_queue_name(); where
 * the result's type has that name already, the call ends in _get. What *_create() makes comes first
 * among its parameters, and goes to *_destroy(); any other result follows the inputs, and a handle
 * goes to *_release(). A task's function gets `arg`; callbacks that tell of events are on_EVENT,
 * and share a `context`. `concurrency` bounds what runs at once, and `capacity` what waits.
 *
 * These rules hold for every call, unless its comment or its header's says otherwise.
 * Threads:  any thread or task may call it, alongside any other call. It is not async-signal-safe.
 * Blocking: it does not block.
 * Return:   0 or a negative errno, such as -EINVAL for a bad argument. After a failure,
 *           rq_last_error() names the cause. */
#ifndef RINGQ_RINGQ_H
#define RINGQ_RINGQ_H

#include <ringq/batch.h>
#include <ringq/blocking.h>
#include <ringq/channel.h>
#include <ringq/clock.h>
#include <ringq/completions.h>
#include <ringq/driver.h>
#include <ringq/fiber.h>
#include <ringq/io.h>
#include <ringq/job.h>
#include <ringq/local.h>
#include <ringq/log.h>
#include <ringq/memory.h>
#include <ringq/process.h>
#include <ringq/queue.h>
#include <ringq/raw_fiber.h>
#include <ringq/runtime.h>
#include <ringq/scope.h>
#include <ringq/source.h>
#include <ringq/spawn.h>
#include <ringq/stats.h>
#include <ringq/status.h>
#include <ringq/sync.h>
#include <ringq/task.h>
#include <ringq/timer.h>
#include <ringq/trace.h>
#include <ringq/types.h>
#include <ringq/watchdog.h>

#endif
