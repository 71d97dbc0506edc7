/* process.h - what the runtime needs of the module that starts child processes. */
#ifndef RQ_IO_PROCESS_H
#define RQ_IO_PROCESS_H

/* In a forked child. */
void rq_processes_forget(void);

#endif
