/* What went wrong: the cause of a failed call, and the log. */
#ifndef RINGQ_LOG_H
#define RINGQ_LOG_H

#include <ringq/types.h>

/**
 * Why this thread's latest failed ringq call failed, as one line of text; "" if none has.
 * The text lasts until the thread's next ringq call.
 */
RQ_API const char *rq_last_error(void);

/**
 * Takes one line of the log, as valid UTF-8 with no control character, newline or "ringq: " prefix.
 * Threads of any class may be in it at once. It must not wait in ringq, or create a queue. What it
 * passes to rq_log() goes to standard error.
 */
typedef void (*rq_log_fn)(const char *line, void *context);

/**
 * Send the log to @p sink; NULL restores standard error.
 * Blocking: until calls of the earlier sink have returned.
 * Return: 0, or -EDEADLK from a sink.
 */
RQ_API int rq_log_set_sink(rq_log_fn sink, void *context);

/**
 * Write one line to ringq's log. For libraries built on ringq.
 * Control characters and invalid UTF-8 are escaped, so no text can forge a line.
 * Blocking: as long as the sink does.
 */
RQ_API void rq_log(const char *format, ...) __attribute__((format(printf, 1, 2)));

#endif
