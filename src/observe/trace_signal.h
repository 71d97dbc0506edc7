/* trace_signal.h - writes the trace whenever the process gets RINGQ_TRACE_SIGNAL. */
#ifndef RQ_OBSERVE_TRACE_SIGNAL_H
#define RQ_OBSERVE_TRACE_SIGNAL_H

/* The runtime is starting, and has begun its trace if there is to be one.
 * Return: 0, or a negative errno with its cause recorded. */
int rq_trace_signal_start(void);

/* The runtime is stopping. A signal that comes now is answered when it next starts. */
void rq_trace_signal_stop(void);

/* In a forked child. */
void rq_trace_signal_forget(void);

#endif
