/* log.h - the library's side of the log. */
#ifndef RQ_BASE_LOG_H
#define RQ_BASE_LOG_H

#include <ringq/log.h>

/* The calling thread must run no user code: its lines for a sink go to @detour instead. */
void rq_log_avoid_sink(void (*detour)(const char *format, ...));

/* In a forked child. */
void rq_log_forget(void);

#endif
