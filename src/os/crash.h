/* crash.h - lets a process of ringq's own making hand over its stack as it dies. */
#ifndef RQ_OS_CRASH_H
#define RQ_OS_CRASH_H

#include "os/unwind.h"

#include <signal.h>

/* The parent sends this for a last look at the stack. The process then ends with no core dump. */
#define RQ_SIGNAL_LAST_LOOK SIGABRT

/* Have the first fault or abort call @report, in its handler, and then end the process as it would
 * have. That covers an overflow of the caller's stack too. Return: 0 or a negative errno. */
int rq_crash_catch(void (*report)(const struct rq_stack_copy *stack));

#endif
