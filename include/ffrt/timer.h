/* FFRT's timers. The callbacks of one class run one at a time. */
#ifndef RINGQ_FFRT_TIMER_H
#define RINGQ_FFRT_TIMER_H

#include <ffrt/type_def.h>

/**
 * Call callback(data) after @p timeout_ms, at most 100 years. With @p repeat, call it again that
 * long after each call has returned.
 * Return: a handle, counted from 0; -1 for a NULL callback, or after logging another cause.
 */
FFRT_C_API ffrt_timer_t ffrt_timer_start(ffrt_qos_t qos, uint64_t timeout_ms, void *data,
                                         ffrt_timer_cb callback, bool repeat);

/**
 * Let no further call begin. @p qos is ignored.
 * Blocking: until a call in progress has returned, unless it is the caller.
 * Return: 0, also if the timer has expired or been stopped; -1 for a handle that was never issued.
 */
FFRT_C_API int ffrt_timer_stop(ffrt_qos_t qos, ffrt_timer_t handle);

#endif
