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
 * Write one line to ringq's log, which is standard error. For libraries built on ringq.
 * Control characters and invalid UTF-8 are escaped, so no text can forge a line.
 * Blocking: as long as standard error does.
 */
RQ_API void rq_log(const char *format, ...) __attribute__((format(printf, 1, 2)));

#endif
