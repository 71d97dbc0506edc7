/* log.h - the library's side of the log. */
#ifndef RQ_BASE_LOG_H
#define RQ_BASE_LOG_H

#include <ringq/log.h>

/* The calling thread must run no user code: its lines for a sink go to @detour instead. */
void rq_log_avoid_sink(void (*detour)(const char *format, ...));

/* Call @body, whose lines go to standard error even if there is a sink. */
void rq_log_without_sink(void (*body)(void));

/* In a forked child. */
void rq_log_forget(void);

#endif
