/* With RINGQ_TRACE=FILE in the environment, ringq records when each task of a queue is submitted,
 * runs and waits, and at exit writes a timeline that Perfetto opens. It keeps the latest 32 MiB of
 * events. Spawned tasks show too, but not their spawns. A forked child is not traced.
 * Only a complete trace replaces the file. If another process is tracing to it, the name is
 * FILE.PID. With RINGQ_TRACE_SIGNAL=USR1 or USR2 too, that signal has the file written at once. */
#ifndef RINGQ_TRACE_H
#define RINGQ_TRACE_H

#include <ringq/types.h>

/**
 * Write the file now, replacing what it held. Recording goes on. If that fails, as on a full
 * disk, the file keeps what it held.
 * Blocking: until it is written; no task is held up.
 * Return: 0, -ENOTSUP if nothing is being traced, or the error of the write.
 */
RQ_API int rq_trace_write(void);

/** How many events have made way for later ones, or found no room. */
RQ_API uint64_t rq_trace_lost_events(void);

#endif
