/* system_call.h - where in the kernel a thread is. */
#ifndef RQ_OS_SYSTEM_CALL_H
#define RQ_OS_SYSTEM_CALL_H

#include <stddef.h>

/* Write a name such as "read"; "" if the thread runs, or the kernel will not say. It may block. */
void rq_system_call_of(int tid, char *out, size_t size);

/* The same for a call's number. A negative one stands for a page fault. */
void rq_system_call_name(long number, char *out, size_t size);

#endif
