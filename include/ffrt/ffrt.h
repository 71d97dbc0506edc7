/* The FFRT face of ringq: OpenHarmony's Function Flow Runtime calls, without their extensions.
 * Build with `pkg-config ringq-ffrt`, which also gives the short include paths in compat/.
 *
 * These rules hold for every call, unless its comment or its header's says otherwise.
 * Threads:  any thread or task may call it. An attribute must not be changed while another call
 *           uses it, and nothing may be used once destroyed. It is not async-signal-safe.
 * Blocking: it does not block.
 * Return:   what its description or its header's opening comment says. */
#ifndef RINGQ_FFRT_H
#define RINGQ_FFRT_H

#include <ffrt/condition_variable.h>
#include <ffrt/fiber.h>
#include <ffrt/loop.h>
#include <ffrt/mutex.h>
#include <ffrt/queue.h>
#include <ffrt/shared_mutex.h>
#include <ffrt/sleep.h>
#include <ffrt/task.h>
#include <ffrt/timer.h>
#include <ffrt/type_def.h>

#ifdef __cplusplus
#include <ffrt/cpp/condition_variable.h>
#include <ffrt/cpp/mutex.h>
#include <ffrt/cpp/queue.h>
#include <ffrt/cpp/shared_mutex.h>
#include <ffrt/cpp/sleep.h>
#include <ffrt/cpp/task.h>
#if __cplusplus >= 201703L
#include <ffrt/cpp/pattern/job_partner.h>
#include <ffrt/cpp/pattern/job_ring.h>
#endif
#endif

#endif
