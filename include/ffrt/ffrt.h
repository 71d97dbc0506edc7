/* The FFRT face of ringq: OpenHarmony's Function Flow Runtime calls, without their extensions.
 * Build with `pkg-config ringq-ffrt`, which also gives the short include paths in compat/. */
#ifndef RINGQ_FFRT_H
#define RINGQ_FFRT_H

#include <ffrt/condition_variable.h>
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
#endif

#endif
