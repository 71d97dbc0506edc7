/* blocking.h - what the runtime needs of rq_blocking(). */
#ifndef RQ_IO_BLOCKING_H
#define RQ_IO_BLOCKING_H

#include <stdbool.h>

/* Whether this thread makes such a call. */
bool rq_blocking_is_caller(void);

/* In a forked child, which has none of the threads. */
void rq_blocking_forget(void);

#endif
