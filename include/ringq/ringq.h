/* ringq: task queues whose priorities the kernel enforces. This header gives the whole API.
 *
 * In an options struct, zero or NULL is the default; a NULL struct is all defaults. The struct and
 * its strings are copied. Its size goes to the library through an inline wrapper, so that it can
 * grow; bindings call the *_sized function themselves.
 *
 * Times are nanoseconds. A deadline is an absolute CLOCK_MONOTONIC time.
 *
 * These rules hold for every call, unless its comment or its header's says otherwise.
 * Threads:  any thread or task may call it, alongside any other call. It is not async-signal-safe.
 * Blocking: it does not block.
 * Return:   0 or a negative errno, such as -EINVAL for a bad argument. After a failure,
 *           rq_last_error() names the cause. */
#ifndef RINGQ_RINGQ_H
#define RINGQ_RINGQ_H

#include <ringq/batch.h>
#include <ringq/clock.h>
#include <ringq/completions.h>
#include <ringq/driver.h>
#include <ringq/fiber.h>
#include <ringq/io.h>
#include <ringq/jobs.h>
#include <ringq/log.h>
#include <ringq/memory.h>
#include <ringq/queue.h>
#include <ringq/raw_fiber.h>
#include <ringq/runtime.h>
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
