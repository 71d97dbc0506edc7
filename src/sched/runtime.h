/* runtime.h - keeps the runtime running for those who use it. */
#ifndef RQ_SCHED_RUNTIME_H
#define RQ_SCHED_RUNTIME_H

/* Start the runtime if need be, and count one more user. Once it runs this takes no lock.
 * Return: 0, or a negative errno with its cause recorded. */
int rq_runtime_join(void);

/* The program has given that user up; it may still be finishing. */
void rq_runtime_wind_down(void);

/* It has finished, and left no runnable or timer behind. */
void rq_runtime_leave(void);

#endif
