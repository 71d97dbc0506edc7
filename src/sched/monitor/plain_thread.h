/* plain_thread.h - starts a thread that has the program's own priority and cgroup. The supervisor
 * does that, since a thread of a low class has no way back up, and nor have those that it starts.
 */
#ifndef RQ_SCHED_MONITOR_PLAIN_THREAD_H
#define RQ_SCHED_MONITOR_PLAIN_THREAD_H

#include <ringq/types.h>

/* Call body(arg) on a detached thread, which may outlive the runtime. The caller's thread blocks
 * until that has started. Return: 0 or a negative errno. */
int rq_plain_thread_start(rq_fn body, void *arg);

/* The supervisor. */
void rq_plain_threads_attend(void);

/* In a forked child. */
void rq_plain_threads_forget(void);

#endif
