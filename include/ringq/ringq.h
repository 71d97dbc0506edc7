/* ringq: task queues whose priorities the kernel enforces. This header gives the whole API.
 *
 * Rules for every call, unless its own comment says otherwise:
 * - It returns 0 or a negative errno. After a failure, rq_last_error() names the cause.
 * - Any thread or task may call it, alongside any other call. None is async-signal-safe.
 * - It does not block. A call that does takes an absolute CLOCK_MONOTONIC deadline.
 * - In an options struct, zero or NULL is the default; a NULL struct is all defaults. The struct
 *   and its strings are copied. Its size goes to the library through an inline wrapper, so that
 *   it can grow; bindings call the *_sized function themselves. */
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
