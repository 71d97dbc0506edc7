/* The FFRT face of ringq: OpenHarmony's Function Flow Runtime calls, without their extensions.
 * Build with `pkg-config ringq-ffrt`, which also gives the short include paths in compat/. */
#ifndef RINGQ_FFRT_H
#define RINGQ_FFRT_H

#include <ffrt/queue.h>
#include <ffrt/task.h>
#include <ffrt/type_def.h>

#endif
