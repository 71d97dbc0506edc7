/* FFRT's sleep and yield. A task gives up its thread, unless its queue is in `thread_mode`. */
#ifndef RINGQ_FFRT_SLEEP_H
#define RINGQ_FFRT_SLEEP_H

#include <ffrt/type_def.h>

/** Blocking: for at least this long; a huge time is for ever. Return: 0. */
FFRT_C_API int ffrt_usleep(uint64_t duration_us);

/** Let other work run first. */
FFRT_C_API void ffrt_yield(void);

#endif
