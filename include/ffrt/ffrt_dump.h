/* FFRT's names for the process-wide watchdog, which reports a task each time that it has run for
 * another threshold. These calls and those of <ringq/watchdog.h> change the same settings. */
#ifndef RINGQ_FFRT_DUMP_H
#define RINGQ_FFRT_DUMP_H

#include <ffrt/type_def.h>

/** @p msg names the task, its queue and its class, and lasts until the callback returns. */
typedef void (*ffrt_task_timeout_cb)(uint64_t task_id, const char *msg, uint32_t msg_length);

/**
 * Default NULL; setting NULL is ignored.
 * Blocking: until a call of the earlier callback has returned, unless called from that callback.
 */
FFRT_C_API void ffrt_task_timeout_set_cb(ffrt_task_timeout_cb callback);
FFRT_C_API ffrt_task_timeout_cb ffrt_task_timeout_get_cb(void);

/** Default 30000; less than 1000 becomes 1000. A change applies at once, to running tasks too. */
FFRT_C_API void ffrt_task_timeout_set_threshold(uint32_t threshold_ms);
FFRT_C_API uint32_t ffrt_task_timeout_get_threshold(void);

#endif
