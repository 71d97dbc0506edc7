/* trace_file.h - the trace, for src/runtime. */
#ifndef RQ_OBSERVE_TRACE_FILE_H
#define RQ_OBSERVE_TRACE_FILE_H

/* The runtime is starting: begin a trace if RINGQ_TRACE asks for one, unless that has been done.
 * Return: 0, or a negative errno with its cause recorded. */
int rq_trace_start(void);

/* In a forked child. */
void rq_trace_forget(void);

#endif
