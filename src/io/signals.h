/* signals.h - takes a signal through a descriptor, with no handler. Each has at most one taker. */
#ifndef RQ_IO_SIGNALS_H
#define RQ_IO_SIGNALS_H

#include <stdbool.h>

/* Return: a descriptor that is readable while @signal is pending; or a negative errno, with its
 * cause recorded. */
int rq_signal_open(int signal);
void rq_signal_close(int signal, int fd);

/* In the calling thread. */
void rq_signal_block(int signal);

/* Return: whether one was pending. */
bool rq_signal_take(int fd);

/* In a forked child. */
void rq_signals_forget(void);

#endif
